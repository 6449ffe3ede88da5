"""What each answer of `ssh-keygen` is taken to mean. A stand-in gives them: OpenSSH for Windows does not run here."""

import os
import sys

import pytest

from twinrail.ledger.trust.keygen import _KNOWN_SIGNATURE, _KNOWN_TEXT, Keygen
from twinrail.protocol.keys.signatures import claimed_key

GOOD = 'Good "fleet" signature for signer with ED25519 key'
REFUSED = -1
"""The system reports 255, or on Windows 4294967295."""
CRASHED = -1073741819


def keygen_that(folder, *, exits, says, knows_a_good_one=True):
    script = folder / "stand_in.py"
    script.write_text(
        f"import sys\n"
        f"good = {knows_a_good_one} and sys.stdin.buffer.read() == {_KNOWN_TEXT!r}\n"
        f"print({GOOD!r} if good else {says!r})\n"
        f"sys.exit(0 if good else {exits})\n"
    )
    start = f'"{sys.executable}" -S "{script}"'
    program = folder / "ssh-keygen.cmd"
    program.write_text(f"@{start}\n@exit %errorlevel%\n" if os.name == "nt" else f"#!/bin/sh\nexec {start}\n")
    program.chmod(0o755)
    return Keygen(str(program))


@pytest.mark.parametrize("says", ["Could not verify signature.", GOOD])
def test_a_refusal_means_a_bad_signature_and_not_a_missing_program(tmp_path, says):
    keygen = keygen_that(tmp_path, exits=REFUSED, says=says)
    assert keygen.signer(b"forged", _KNOWN_SIGNATURE) == ""
    assert keygen.signer(_KNOWN_TEXT, _KNOWN_SIGNATURE) == claimed_key(_KNOWN_SIGNATURE) != ""


@pytest.mark.parametrize(("exits", "says"), [(1, GOOD), (CRASHED, GOOD), (0, ""), (0, f"no {GOOD}")])
def test_any_other_answer_proves_nothing(tmp_path, exits, says):
    assert keygen_that(tmp_path, exits=exits, says=says).signer(b"forged", _KNOWN_SIGNATURE) is None


def test_a_program_that_refuses_everything_proves_nothing(tmp_path):
    keygen = keygen_that(tmp_path, exits=REFUSED, says="", knows_a_good_one=False)
    assert (keygen.signer(_KNOWN_TEXT, _KNOWN_SIGNATURE), keygen.works()) == (None, False)
