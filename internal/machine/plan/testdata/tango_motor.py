"""A TANGO motor as Sardana's behave: it refuses a write while it moves, and ends in ALARM on its switch at 8."""
import threading
import time

from tango import AttrQuality, AttrWriteType, DevState
from tango.server import Device, attribute, command


class Motor(Device):
    def init_device(self):
        self.at, self.current, self.speed, self.slip, self.items, self.names = 0.0, 0.0, 20.0, 0.0, [1.0], ["a"]
        self.set_state(DevState.ON)

    @attribute(dtype=float)
    def Position(self):
        return self.at, time.time(), AttrQuality.ATTR_CHANGING if self.get_state() == DevState.MOVING else AttrQuality.ATTR_VALID

    @Position.write
    def Position(self, to):
        if self.get_state() == DevState.MOVING:
            raise RuntimeError("already moving")
        self.set_state(DevState.MOVING)
        self.stopping = False
        threading.Thread(target=self.travel, args=[to - self.slip], daemon=True).start()

    def travel(self, to):
        while self.at != min(to, 8) and not self.stopping:
            time.sleep(0.01)
            step = self.speed / 100
            self.at = min(to if abs(to - self.at) <= step else self.at + (step if to > self.at else -step), 8)
        time.sleep(0.05)
        self.set_state(DevState.ALARM if self.at == 8 else DevState.ON)

    def setting(name, dtype, largest=None, **more):
        def write(self, value):
            setattr(self, name, value if largest is None else min(value, largest))

        return attribute(dtype=dtype, access=AttrWriteType.READ_WRITE, fget=lambda self: getattr(self, name), fset=write, **more)

    Speed, Slip, Current = setting("speed", float), setting("slip", float), setting("current", float, largest=3)
    Items, Names = setting("items", (float,), max_dim_x=4), setting("names", (str,), max_dim_x=4)

    @command
    def Stop(self):
        self.stopping = True

    @command
    def Trip(self):
        self.set_state(DevState.FAULT)


Motor.run_server()
