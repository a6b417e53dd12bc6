"""Any sequence of writes, commits, aborts and overwrites leaves what a plain list would hold."""

import pickle
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import pagerecord as pr
from sample_sets import SMALLEST_PAGE, files, make_rows, new_writer

# The largest fills many groups, so a rejection has written bytes to take back.
COUNTS = st.sampled_from([3, 0, 1, 40, 400])


class Commits(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        self.path = self.folder / "t.prec"
        self.committed = None
        self.shards = 0
        self.generation = 0
        self.versions = {}
        self.readers = []
        self.next_id = 0
        self.start(2)

    def teardown(self):
        if self.writer:
            self.writer.abort()
        self.temporary.cleanup()

    def start(self, shards):
        self.writer = new_writer(self.path, shards, overwrite=self.committed is not None)
        self.writer.add_index(["id"])
        self.pending, self.new_shards = [], shards

    def fresh_rows(self, count):
        self.next_id += count
        return make_rows(self.next_id - count, self.next_id, size=300)

    @precondition(lambda self: not self.writer)
    @rule(shards=st.sampled_from([1, 2, 3, 11]))
    def create_or_overwrite(self, shards):
        self.start(shards)

    @precondition(lambda self: not self.writer and self.committed is not None)
    @rule()
    def open_for_append(self):
        self.writer = pr.FileWriter.open_for_append(self.path)
        self.pending = list(self.committed)
        self.new_shards = None

    def send(self, rows, by_columns):
        if by_columns:
            self.writer.write_columns({name: [row[name] for row in rows] for name in ("id", "name", "data")})
        else:
            self.writer.write_raw_data(iter(rows))

    @precondition(lambda self: self.writer)
    @rule(count=COUNTS, by_columns=st.booleans())
    def write(self, count, by_columns):
        rows = self.fresh_rows(count)
        self.send(rows, by_columns)
        self.pending += rows

    @precondition(lambda self: self.writer)
    @rule(count=COUNTS, by_columns=st.booleans(), field=st.sampled_from(["id", "name", "data"]))
    def write_a_bad_row(self, count, by_columns, field):
        rows = self.fresh_rows(count + 1)
        rows[-1][field] = 0.5
        with pytest.raises(pr.RowError, match=f'row {count}, field "{field}"'):
            self.send(rows, by_columns)

    @precondition(lambda self: self.writer)
    @rule(size=st.sampled_from([SMALLEST_PAGE, 1 << 20]))
    def set_page_size(self, size):
        self.writer.set_page_size(size)

    @precondition(lambda self: self.writer)
    @rule(keep_open=st.booleans())
    def commit(self, keep_open):
        self.writer.commit(keep_open=keep_open)
        if self.new_shards:
            self.shards, self.new_shards, self.versions = self.new_shards, None, {}
            self.generation += 1
        self.committed = list(self.pending)
        reader = pr.open(self.path)
        assert self.versions.setdefault(reader.version, self.committed) == self.committed
        assert sorted(self.versions) == list(range(1, reader.version + 1))
        self.readers = [*self.readers[-2:], (reader, pickle.dumps(reader), self.committed, self.generation)]
        if not keep_open:
            self.writer = None

    @precondition(lambda self: self.writer)
    @rule()
    def abort(self):
        self.writer.abort()
        self.writer = None

    @precondition(lambda self: self.readers)
    @rule()
    def read_earlier_commits(self):
        for version, rows in self.versions.items():
            assert list(pr.open(self.path, version=version)) == rows
        for reader, pickled, rows, generation in self.readers:
            if generation == self.generation:
                assert list(reader) == list(pickle.loads(pickled)) == rows
                continue
            with pytest.raises(pr.StaleError):
                pickle.loads(pickled)
            try:
                found = list(reader)
            except pr.StaleError:
                continue
            assert found == rows

    @invariant()
    def a_new_reader_sees_the_last_commit(self):
        if self.committed is None:
            with pytest.raises(FileNotFoundError):
                pr.open(self.path)
            return
        with pr.open(self.path) as reader:
            assert list(reader) == self.committed
            assert reader.statistics["id"]["max"] == max((row["id"] for row in self.committed), default=None)
            assert reader.verify() == []

    @invariant()
    def a_closed_writer_leaves_only_the_set(self):
        assert self.writer or len(files(self.folder)) == 2 * self.shards


TestCommits = Commits.TestCase
TestCommits.settings = settings(max_examples=40, stateful_step_count=30)
