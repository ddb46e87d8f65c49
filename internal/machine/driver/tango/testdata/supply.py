"""A device with what TangoTest lacks: units, limits, enums, qualities and refusals."""

import enum
import threading

from tango import AttrQuality, AttrWriteType, DevState, Except
from tango.server import Device, attribute, command

RW = AttrWriteType.READ_WRITE
Mode = enum.IntEnum("Mode", ["Local", "Remote", "Rampé"], start=0)
entered = threading.Event()


def stored(name, first, **options):
    def read(self):
        return self.values.get(name, first)

    def write(self, value):
        self.values[name] = value

    return attribute(name=name, fget=read, fset=write, access=RW, **options)


class Supply(Device):
    current = stored("current", 3.5, dtype=float, unit="µA", format="%8.3f", min_value=-5, max_value=5, doc="Coil current")
    floor = stored("floor", 0, dtype="int16", min_value=-3)
    mode = stored("mode", 1, dtype=Mode)
    enabled = stored("enabled", False, dtype=bool)
    label = stored("label", "coil", dtype=str)
    goal = stored("goal", DevState.ON, dtype=DevState)
    table = stored("table", [4.0, 5.0], dtype=(float,), max_dim_x=8)
    grade = stored("grade", 0, dtype=int)

    def init_device(self):
        super().init_device()
        self.values, self.calls, self.reads = {}, [], 0
        self.set_state(DevState.STANDBY)

    @attribute(dtype=float)
    def graded(self):
        return 1.5, 1700000000.25, AttrQuality(self.values.get("grade", 0))

    @attribute(dtype=int, polling_period=3_000_000)
    def polled(self):
        self.reads += 1
        return self.reads

    @attribute(dtype="DevEncoded")
    def blob(self):
        return "raw", b"abc"

    @attribute(dtype=float, access=RW)
    def locked(self):
        return 0.0

    @locked.write
    def locked(self, value):
        reason = "API_DeviceTimedOut" if value else "Interlock"
        Except.throw_exception(reason, "The 20 °C door\nis \x1bopen", "supply.py")

    @attribute(dtype=str)
    def called(self):
        return " ".join(self.calls)

    @command
    def On(self):
        self.calls.append("on")
        self.set_state(DevState.RUNNING)

    @command(dtype_in=float, dtype_out=(float,))
    def Ramp(self, x):
        self.calls.append(repr(x))
        return [x]

    @command(dtype_in=str)
    def Say(self, text):
        self.calls.append(text)

    @command(dtype_in=bool)
    def Arm(self, armed):
        self.calls.append(str(armed))

    @command(dtype_in=DevState)
    def Become(self, state):
        self.calls.append(state.name)

    @command
    def Hold(self):
        entered.set()
        threading.Event().wait()

    @command
    def AwaitHold(self):
        entered.wait()


Supply.run_server()
