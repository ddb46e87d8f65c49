"""A corrector that is at 0.25 A when its server starts, and the beam position that it moves."""

from tango import AttrWriteType
from tango.server import Device, attribute, command


class Magnet(Device):
    amperes = 0.25
    trim = 0.0
    calls = ""

    @attribute(dtype=float, access=AttrWriteType.READ_WRITE, unit="A", doc="Corrector coil current")
    def Current(self):
        return self.amperes

    @Current.write
    def Current(self, value):
        self.amperes = value
        self.calls += f"{value:g} "

    @attribute(dtype=float, access=AttrWriteType.READ_WRITE, unit="A")
    def Trim(self):
        return self.trim + 0.001

    @Trim.write
    def Trim(self, value):
        self.trim = value
        self.calls += f"trim:{value:g} "

    @attribute(dtype=float, unit="mm", doc="Horizontal beam position")
    def X(self):
        return 2 * self.amperes

    @attribute(dtype=str)
    def Calls(self):
        return self.calls.strip()

    @command
    def On(self):
        self.calls += "on "

    @command(dtype_in=float)
    def Ramp(self, value):
        self.calls += "ramp "


Magnet.run_server()
