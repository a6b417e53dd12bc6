"""MindSpore's switches for encryption. They refuse, so that no program writes plain files unawares."""

from __future__ import annotations

from typing import NoReturn

from .errors import UnsupportedError


def set_enc_key(enc_key: str | None) -> None:
    """Takes only None, which means that encryption is off."""
    if enc_key is not None:
        _refuse("set_enc_key")


def set_enc_mode(enc_mode: object = "AES-GCM") -> NoReturn:
    _refuse("set_enc_mode")


def set_dec_mode(dec_mode: object = "AES-GCM") -> NoReturn:
    _refuse("set_dec_mode")


def _refuse(name: str) -> NoReturn:
    raise UnsupportedError(
        f"{name}: encryption is not supported; use mindspore.mindrecord for encrypted files, "
        "or keep plain ones on an encrypted file system"
    )
