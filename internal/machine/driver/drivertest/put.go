package drivertest

import (
	"context"
	"errors"
	"sync"

	"tandem/internal/machine/channel"
)

func putNumber(t *trial) {
	t.read(t.Number) // a Read connects a channel as well as a Resolve does
	if err := t.put(t.Number, channel.Number(0.375)); err != nil {
		t.Fatal(err)
	}
	t.expect(t.Number, channel.Number(0.375))
	t.write(t.Number, channel.Number(0))
	t.write(t.Number, channel.Number(0.75))
}

func putInteger(t *trial) {
	t.write(t.Integer, channel.Number(7))
	t.write(t.Integer, channel.Number(0))
	for _, x := range []float64{2.9, 1e30} {
		if _, err := t.resolve(t.Integer).Fit(t.Integer, channel.Number(x)); !errors.Is(err, channel.Unfit) {
			t.Errorf("%v fits an integer: %v", x, err)
		}
	}
}

func putText(t *trial) {
	for _, text := range []string{`a "b" $(c); 0x10`, "3", ""} {
		t.write(t.Text, channel.Text(text))
	}
}

func putEnum(t *trial) {
	labels := t.resolve(t.Enum).Labels
	states := 0
	for index, label := range labels {
		if label == "" {
			continue
		}
		states++
		t.write(t.Enum, channel.Text(label))
		if got := t.read(t.Enum).Setpoint(); got.Number != float64(index) || got.Text != label {
			t.Errorf("state %d (%s) reads as %+v", index, label, got)
		}
	}
	if states < 2 {
		t.Errorf("the states are %q", labels)
	}
}

func putArray(t *trial) {
	for _, items := range [][]float64{{1, 2, 3}, {}, {3, 0, 1}} {
		t.write(t.Array, channel.Numbers(items))
	}
}

func putReadOnly(t *trial) {
	if t.resolve(t.ReadOnly).Obstacle == "" {
		t.Error("a read-only channel has no Obstacle")
	}
	const unlikely = 77
	done, err := t.driver.Put(t.within(patience), t.ReadOnly, channel.Number(unlikely))
	if err == nil {
		if err = t.answer(done); !errors.Is(err, channel.PutFailed) {
			t.Errorf("the answer is %#v, want PutFailed", err)
		}
	}
	if t.read(t.ReadOnly).Setpoint().Number == unlikely {
		t.Error("the write landed")
	}
}

func putMissing(t *trial) {
	t.read(t.Number)
	err := returns(t, "Put", func() error {
		done, err := t.driver.Put(t.Context(), t.Missing, channel.Number(0))
		if err != nil {
			return err
		}
		return <-done
	})
	if err == nil {
		t.Error("a put to a missing name succeeded")
	}
}

func putOutlivesContext(t *trial) {
	t.write(t.Number, channel.Number(0))
	ctx, cancel := context.WithCancel(t.Context())
	done, err := t.driver.Put(ctx, t.Number, channel.Number(0.5))
	cancel()
	if err == nil {
		err = t.answer(done)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.expect(t.Number, channel.Number(0.5))

	// With a context that has ended, Put may send or refuse, but must say which.
	want := 0.5
	if late, err := t.driver.Put(ctx, t.Number, channel.Number(0.25)); err == nil {
		if err := t.answer(late); err != nil {
			t.Fatal(err)
		}
		want = 0.25
	}
	t.expect(t.Number, channel.Number(want))

	if err := t.driver.Close(); err != nil {
		t.Errorf("Close: %v", err)
	}
	select {
	case second, open := <-done:
		if open {
			t.Errorf("a put was answered twice, the second time with %v", second)
		}
	default:
	}
}

func concurrentUse(t *trial) {
	t.write(t.Number, channel.Number(0))
	const puts = 16
	var callers sync.WaitGroup
	ctx := t.within(patience)
	for range 4 {
		callers.Go(func() {
			last := 0.0
			for range puts {
				reading := t.driver.Read(ctx, []string{t.Number})[0]
				info := t.driver.Resolve(ctx, []string{t.Number})[0]
				x := reading.Setpoint().Number
				if reading.Err != nil || info.Err != nil || x < last {
					t.Errorf("after %v: %+v, %+v", last, reading, info)
					return
				}
				last = x
			}
		})
	}
	defer callers.Wait()
	for i := range puts {
		t.write(t.Number, channel.Number(float64(i+1)/64))
	}
}
