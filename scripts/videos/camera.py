"""Types into a real shell on a pseudo-terminal, and films its screen as a GIF."""

import os
import time
from pathlib import Path

import pexpect
import pyte
from PIL import Image, ImageDraw, ImageFont

COLUMNS = 112
WIDTH, HEIGHT, MARGIN = 8, 16, 8
LONGEST_PAUSE = 0.25  # seconds: a wait for the program is cut to this
BACKGROUND = "#14171c"
COLOURS = {"default": "#d8dee9", "red": "#f07178", "green": "#a3d977", "brown": "#ebcb8b", "cyan": "#88c0d0", "blue": "#82aaff", "magenta": "#c792ea"}

Cell = tuple[str, str, bool]  # its character, colour and boldness


class Camera:
    """A shell in a folder, and the frames of all that it has shown."""

    def __init__(self, folder: Path, rows: int = 32) -> None:
        private = ("OPENAI_", "ANTHROPIC_", "TANDEM_DIR", "TANDEM_SERVER", "TANDEM_STORE", "TANDEM_TOKEN", "NO_COLOR")
        env = {name: value for name, value in os.environ.items() if not name.startswith(private)}
        env |= {"PS1": "$ ", "TERM": "xterm", "HOME": str(folder), "XDG_CACHE_HOME": str(folder / ".cache"), "TANDEM_OPERATOR": "operator"}
        self.screen = pyte.Screen(COLUMNS, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.shell = pexpect.spawn("bash", ["--norc"], cwd=str(folder), env=env, dimensions=(rows, COLUMNS))
        self.frames: list[list[list[Cell]]] = []
        self.seconds: list[float] = []
        self.unread = ""
        self.wait("$ ")

    def shoot(self, seconds: float) -> None:
        rows = self.screen.buffer
        frame = [[(rows[y][x].data, rows[y][x].fg, rows[y][x].bold) for x in range(COLUMNS)] for y in range(self.screen.lines)]
        if self.frames and frame == self.frames[-1]:
            self.seconds[-1] += seconds
        else:
            self.frames.append(frame)
            self.seconds.append(seconds)

    def wait(self, text: str, hold: float = 0) -> None:
        """Films until text has been printed, and then holds the picture."""
        began = shot = time.monotonic()
        while text not in self.unread:
            if time.monotonic() - began > 300:
                raise TimeoutError(f"{text!r} never appeared:\n" + "\n".join(self.screen.display))
            try:
                output = self.shell.read_nonblocking(65536, timeout=1)
            except pexpect.TIMEOUT:
                continue
            self.stream.feed(output)
            self.unread += output.decode(errors="replace")
            if time.monotonic() - shot > LONGEST_PAUSE:
                self.shoot(LONGEST_PAUSE)
                shot = time.monotonic()
        self.unread = self.unread.split(text, 1)[1]
        self.shoot(max(hold, 0.06))

    def type(self, line: str) -> None:
        """Types a line a few keys at a time, and presses Enter."""
        for at in range(0, len(line), 3):
            self.shell.send(line[at : at + 3])
            self.wait(line[at : at + 3][-1])
        self.shoot(0.5)
        self.shell.send("\r")
        self.wait("\n")

    def save(self, path: Path) -> None:
        self.shell.close(force=True)
        fonts = {bold: ImageFont.truetype(f"DejaVuSansMono{'-Bold' * bold}.ttf", 13) for bold in (False, True)}
        braille = ImageFont.truetype("DejaVuSans.ttf", 13)
        palette = Image.new("P", (1, 1))
        back = bytes.fromhex(BACKGROUND[1:])
        palette.putpalette([b + (c - b) * n // 3 for colour in COLOURS.values() for n in range(4) for b, c in zip(back, bytes.fromhex(colour[1:]))])
        picture = Image.new("RGB", (COLUMNS * WIDTH + 2 * MARGIN, self.screen.lines * HEIGHT + 2 * MARGIN), BACKGROUND)
        pen, pictures = ImageDraw.Draw(picture), []
        drawn: dict[int, list[Cell]] = {}
        for frame in self.frames:
            for y, row in enumerate(frame):
                if drawn.get(y) == row:
                    continue
                drawn[y], top = row, MARGIN + y * HEIGHT
                pen.rectangle((0, top, picture.width, top + HEIGHT - 1), BACKGROUND)
                for x, (character, colour, bold) in enumerate(row):
                    if character.strip():
                        font = braille if "\u2800" <= character <= "\u28ff" else fonts[bold]
                        pen.text((MARGIN + x * WIDTH, top), character, COLOURS.get(colour, COLOURS["default"]), font)
            pictures.append(picture.quantize(palette=palette, dither=Image.Dither.NONE))
        pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=[round(s * 1000) for s in self.seconds], loop=0, optimize=True)
