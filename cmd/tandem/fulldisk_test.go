//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"tandem/internal/run"
)

// onSmallDisk is a demo workspace on a file system of its own.
func onSmallDisk(t *testing.T) *workspace {
	w := newWorkspace(t, nil)
	if err := syscall.Mount("tmpfs", w.dir, "tmpfs", 0, "size=96m,mode=0700"); errors.Is(err, syscall.EPERM) && os.Getenv("CI") == "" {
		t.Skip("mounting a tmpfs needs root")
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(w.dir, syscall.MNT_DETACH) })
	w.run(0, "init", "--demo")
	w.write("tandem.toml", "[sandbox]\npython = \"/usr/bin/python3\"\n")
	return w
}

// fillDisk takes every block that is left, as another program might.
func (w *workspace) fillDisk() {
	file, err := os.OpenFile(filepath.Join(w.dir, "camera.raw"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	for block := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(block)
	}
	if _ = file.Close(); !errors.Is(err, syscall.ENOSPC) {
		w.t.Fatal(err)
	}
}

func TestCodeCannotFillTheDiskWithDefaultSettings(t *testing.T) {
	w := onSmallDisk(t)
	w.write("fill.py", "import time\nfor i in range(999):\n    open(f'{i}.bin', 'wb').write(bytes(1 << 20))\n    time.sleep(0.005)")
	equal(t, "the fault", ask[run.Run](w, 1, "exec", "fill.py").Error.Code, "sandbox.over_disk")
	var disk syscall.Statfs_t
	equal(t, "the error", syscall.Statfs(w.dir, &disk), nil)
	equal(t, "most of the disk is free again", disk.Bavail > disk.Blocks*3/4, true)
}

func TestOnAFullDiskAScanGoesBackAnUndoWorksAndNothingElseStarts(t *testing.T) {
	w, machine := ring(t, "")
	small := onSmallDisk(t)
	for _, name := range []string{"tandem.toml", "safety_limits.toml"} {
		small.write(name, w.read(name))
	}
	small.env = w.env
	small.write("set.yaml", `actions: [{type: write, channel: "COR:SETI", value: 0.5}]`)
	small.write("scan.yaml", `actions: [{type: scan, channel: "COR:SETI", start: 0.6, stop: 0.9, steps: 3001, dwell: 0.02}]`)
	set := ask[run.Run](small, 0, "plans", "run", "set.yaml", "--approve")
	scan := small.start("--json", "plans", "run", "scan.yaml", "--approve")
	until(t, "the scan has begun", func() bool { return machine.Get("COR:SETI") != "0.5" })
	small.fillDisk()
	ended := decode[run.Run](t, scan.exits(1))
	contains(t, ended.Error.Message, "disk")
	equal(t, "the corrector after the rollback", machine.Get("COR:SETI"), "0.5")

	small.fillDisk()
	contains(t, small.run(1, "--json", "plans", "run", "scan.yaml", "--approve"), "store.disk_full")
	small.fillDisk()
	small.run(0, "undo", set.ID, "--approve")
	equal(t, "the corrector after the undo", machine.Get("COR:SETI"), "0.25")
	contains(t, small.run(1, "--json", "doctor", "store"), "what is largest, which is camera.raw")

	equal(t, "the error", os.Remove(filepath.Join(small.dir, "camera.raw")), nil)
	small.run(0, "plans", "run", "set.yaml", "--approve")
	small.run(0, "doctor", "store")
}
