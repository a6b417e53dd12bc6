"""Pipelines described in JSON, so that hypothesis can draw them and another process can build them."""

import itertools
import json

import numpy as np
from hypothesis import strategies as st

import pagerecord as pr

ROWS = 60
MOST_STEPS = 50


def write_numbers(path, rows=ROWS, first=0, **options):
    """A set whose field "n" counts from `first`."""
    numbers = np.arange(first, first + rows)
    pr.write(path, {"n": numbers, "label": numbers % 3}, **options)
    return pr.open(path)


def numbers(rows, first=0):
    return pr.from_arrays({"n": np.arange(first, first + rows)})


def counting(rows, first=0):
    return pr.from_generator(lambda: ({"n": n} for n in range(first, first + rows)))


def ns(elements):
    """The field "n" of rows or batches, as one list."""
    return [n for element in elements for n in np.ravel(element["n"]).tolist()]


def plain(elements, most=MOST_STEPS):
    """The first elements, in a form that `==` and JSON can take."""
    return [
        {name: np.asarray(value).tolist() for name, value in element.items()}
        for element in itertools.islice(elements, most)
    ]


def saved(iterator):
    return json.loads(json.dumps(iterator.state_dict()))


def restored(dataset, state):
    iterator = iter(dataset)
    iterator.load_state_dict(state)
    return iterator


def noisy(row, rng):
    return {**row, "noise": (row["noise"] + int(rng.integers(2**30))) % 2**30}


def _start(row):
    return {"n": row["n"], "noise": 0}


def _is_kept(row):
    return (row["n"] + row["noise"]) % 3 != 0


def _tokens(row):
    return {"tokens": np.full(row["n"] % 7, row["n"] + row["noise"])}


def _summed(row):
    return {"n": int(row["tokens"] @ (row["positions"] + 1)), "noise": int(row["segment_ids"].sum())}


def _merged(batch):
    return {name: int(column @ np.arange(1, len(column) + 1)) % 2**30 for name, column in batch.items()}


def build(recipe, reader, threads=1):
    """Every step gives rows of "n" and "noise", so any may follow any. One that is refused is left out."""
    kind, *arguments = recipe
    if kind == "source":
        return _source(reader, *arguments).map(_start)
    if kind in ("concat", "interleave", "mix"):
        inputs = [build(one, reader, threads) for one in arguments[0]]
        options = dict(arguments[1], weights=[3, 1, 2][: len(inputs)]) if kind == "mix" else {}
        try:
            return getattr(pr, kind)(inputs, **options)
        except pr.errors.UsageError:
            return inputs[0]
    dataset = build(arguments[0], reader, threads)
    try:
        return _step(dataset, threads, kind, *arguments[1:])
    except pr.errors.UsageError:
        return dataset


def _source(reader, kind, rows):
    return {
        "reader": lambda: reader[:rows],
        "view": lambda: reader[:rows].where("label != 1")[::-1],
        "arrays": lambda: numbers(rows, 100),
        "generator": lambda: counting(rows, 200),
        "sample": lambda: reader.sample("label", rows),
        "balance": lambda: reader[:10].balance("label", rows),
    }[kind]()


def _step(dataset, threads, kind, *arguments):
    endless = dataset._node.length == float("inf")
    if kind == "shuffle":
        return dataset.shuffle(1, **arguments[0])
    if kind == "shard":
        return dataset.shard(arguments[0] % arguments[1], *arguments[1:])
    if kind == "batch":
        return dataset.batch(*arguments).map(_merged, threads)
    if kind == "random_map":
        return dataset.random_map(noisy, threads=threads)
    if kind == "slice":
        return dataset[slice(*arguments)] if isinstance(dataset, pr.Dataset) else dataset
    # Over endless rows that all get dropped, these two would never return.
    if kind == "filter":
        return dataset if endless else dataset.filter(_is_kept)
    if kind == "pack":
        return dataset if endless else dataset.map(_tokens).pack("tokens", 6, split=arguments[0]).map(_summed)
    return getattr(dataset, kind)(*arguments)


_small = st.integers(1, 5)
_STEPS = st.one_of(
    st.tuples(
        st.just("shuffle"), st.sampled_from([{}, {"block": 3}, {"block": 2, "window": 5}, {"buffer": 4}])
    ),
    st.tuples(st.just("shard"), _small, st.integers(1, 3), st.sampled_from(["pad", "drop", "uneven"])),
    st.tuples(st.just("batch"), st.integers(1, 4), st.booleans()),
    st.tuples(st.just("random_map")),
    st.tuples(st.just("repeat"), st.sampled_from([2, 3, None])),
    st.tuples(st.just("prefetch"), _small),
    st.tuples(st.just("filter")),
    st.tuples(st.just("pack"), st.booleans()),
    st.tuples(
        st.just("slice"), st.sampled_from([None, 1]), st.sampled_from([None, 9]), st.sampled_from([1, 2, -1])
    ),
)


def _followed(recipe, steps):
    for kind, *arguments in steps:
        recipe = [kind, recipe, *arguments]
    return recipe


def _chains(starts):
    return st.builds(_followed, starts, st.lists(_STEPS, min_size=1, max_size=4))


def _joins(inputs):
    options = st.fixed_dictionaries({"strict": st.booleans(), "until": st.sampled_from(["first", "all"])})
    kinds = st.sampled_from(["concat", "interleave", "mix"])
    return st.tuples(kinds, st.lists(inputs, min_size=2, max_size=3), options)


_SIMPLE = _chains(
    st.tuples(
        st.just("source"),
        st.sampled_from(["reader", "generator", "view", "arrays", "sample", "balance"]),
        st.sampled_from([23, 12, 37, 7, 2, 1, 0]),
    )
)
_JOINED = _chains(_joins(_SIMPLE))
recipes = st.one_of(_SIMPLE, _JOINED, _chains(_joins(st.one_of(_SIMPLE, _JOINED))))
