import struct
from dataclasses import dataclass, field

import numpy as np
import pytest

PACKED = {"BINARY": "h", "BINARY32": "i", "FLOAT32": "f"}


@dataclass
class Record:
    """A COMTRADE record spelled out field by field, sharing no code with the package's writer."""

    folder: object
    counts: np.ndarray
    kind: str = "BINARY"
    revision: str = ",1999"
    rates: list | None = None
    stamps: object = None
    numbers: object = None
    statuses: int = 3
    names: list = field(default_factory=lambda: ["Va", "Vb", "Vc"])
    analog: str = "A,Bus 1,V,0.01,0.5,0,-32767,32767,11000,110,S"
    start: str = "03/04/2021,05:06:07.250000"
    multiplier: str = "1"

    @property
    def volts(self):
        return 0.01 * self.counts + 0.5

    def config(self):
        analogs, rows = self.counts.shape
        rates = self.rates or [(1600, rows)]
        lines = [f"Station,Relay{self.revision}", f"{analogs + self.statuses},{analogs}A,{self.statuses}D"]
        lines += [f"{n + 1},{self.names[n]},{self.analog}" for n in range(analogs)]
        lines += [f"{n + 1},Trip {n},,,0" for n in range(self.statuses)]
        lines += ["50", str(len(rates) if rates[0][0] else 0), *(f"{rate},{end}" for rate, end in rates)]
        return "\r\n".join([*lines, self.start, self.start, self.kind, self.multiplier, ""])

    def data(self):
        analogs, rows = self.counts.shape
        stamps = np.arange(rows) * 625 if self.stamps is None else self.stamps
        numbers = range(1, rows + 1) if self.numbers is None else self.numbers
        table = zip(numbers, np.rint(stamps).astype(int).tolist(), self.counts.T.tolist(), strict=True)
        if self.kind.upper() == "ASCII":
            lines = (",".join(map(str, [n, t, *x, *[1] * self.statuses])) + "\r\n" for n, t, x in table)
            return "".join(lines).encode()
        words = -(-self.statuses // 16)
        layout = struct.Struct(f"<II{analogs}{PACKED[self.kind.upper()]}{words}H")
        return b"".join(layout.pack(n, t, *x, *[5] * words) for n, t, x in table)

    def pair(self, config=None, data=None, names=("r.cfg", "r.dat")):
        config = self.config() if config is None else config
        (self.folder / names[0]).write_bytes(config.encode() if isinstance(config, str) else config)
        (self.folder / names[1]).write_bytes(self.data() if data is None else data)
        return self.folder / names[0]

    def combined(self, marker="--- file type: {} ---\r\n"):
        data = self.data()
        sections = {"CFG": self.config().encode(), "INF": b"", "HDR": b"\xff\xfe\x81 notes\r\n"}
        sections["DAT ASCII" if self.kind == "ASCII" else f"DAT {self.kind}: {len(data)}"] = data
        path = self.folder / "r.cff"
        path.write_bytes(b"".join(marker.format(name).encode() + body for name, body in sections.items()))
        return path


@pytest.fixture
def wave():
    """Counts of a three-phase 50 Hz wave at the given times."""

    def counts(times):
        return np.rint(9000 * np.sin(100 * np.pi * times + np.array([[0.3], [2.4], [4.5]]))).astype(int)

    return counts


@pytest.fixture
def record(tmp_path, wave):
    def make(times=None, **fields):
        if times is not None:
            fields.setdefault("stamps", times * 1e6)
        return Record(tmp_path, wave(np.arange(320) / 1600 if times is None else times), **fields)

    return make
