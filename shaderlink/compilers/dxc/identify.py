"""Finds out what the DXC in use is and can do."""

from __future__ import annotations

from shaderlink.compilers.call import Identity
from shaderlink.dxil.digest import is_signed
from shaderlink.run.worker_state import Session


def identify(session: Session) -> Identity:
    dxc = session.dxc
    trial = dxc.compile(b"[numthreads(1, 1, 1)] void main() {}", ["trial.hlsl", "-T", "cs_6_0"], lambda _: None)
    return Identity(dxc.version(), trial.ok and is_signed(trial.output), dxc.can_link())
