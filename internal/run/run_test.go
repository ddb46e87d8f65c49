package run

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"tandem/internal/fault"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func family(child Func) map[string]Func {
	return map[string]Func{"child": child, "parent": func(_ context.Context, a *Active) error {
		done, err := a.Await(Spec{Kind: "child", Key: "call-1"})
		a.Reply = done.Reply
		return err
	}}
}

func TestAParentHoldsNothingWhileItsChildRunsAndThenGetsItsResult(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		var h host
		h = newHost(t, address, family(func(_ context.Context, a *Active) error {
			parent, err := Brief(h.from(), a.Parent)
			a.Reply = strings.Join([]string{string(parent.State), parent.claim, a.Operator, a.Project, a.Thread}, ",")
			return errors.Join(err, a.Decode(new(any)))
		}))
		for _, detached := range []bool{false, true} {
			id := h.submit(Spec{Kind: "parent", Project: "linac", Thread: "t1", Detached: detached})
			if detached {
				h.work()
			}
			h.ok(h.Drive(h.ctx, id))
			if got := h.is(id, Done).Reply; got != "waiting,,ada,linac,t1" {
				t.Errorf("the child saw %s", got)
			}
			var story []string
			h.ok(h.Follow(h.ctx, id, 0, func(e Event) error {
				change := DataOf[StateChange](e)
				story = append(story, change.Kind[:1]+":"+string(change.State))
				return nil
			}))
			if got := strings.Join(story, " "); got != "p:queued p:running c:queued p:waiting c:running c:done p:queued p:running p:done" {
				t.Errorf("the events are %s", got)
			}
		}
	})
}

func TestARequestReachesTheRunsBelowAndOnlyAStopOverridesACancel(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		began, cancelled := make(chan string), make(chan bool)
		h := newHost(t, address, family(func(ctx context.Context, a *Active) error {
			began <- a.ID
			<-ctx.Done()
			cancelled <- errors.Is(context.Cause(ctx), fault.Cancelled) && a.Check() == nil
			<-a.Halted().Done()
			return a.Check()
		}))
		id, driven := h.submit(Spec{Kind: "parent"}), make(chan error)
		go func() { driven <- h.Drive(h.ctx, id) }()
		child := <-began
		h.ok(h.ask(id, Cancel))
		if h.is(id, Cancelled); !<-cancelled {
			t.Error("the cancel did not leave the child its way back")
		}
		if !errors.Is(h.ask(child, Carry), WrongState) || !errors.Is(h.ask(id, Cancel), WrongState) {
			t.Error("a cancel was overridden or repeated")
		}
		h.ok(errors.Join(h.ask(child, Stop), <-driven))
		if hint := h.is(child, Stopped).Error.Hint; !strings.Contains(hint, "tandem undo "+child) {
			t.Errorf("the hint is %s", hint)
		}
	})
}

func TestAKeyMakesOneRunForOneRequest(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		h := newHost(t, address, nil)
		for key, input := range map[string]any{"none": nil, "some": map[string]string{"text": "<é\x00>"}} {
			spec := Spec{Kind: "job", Key: key, Input: input, By: ada}
			ids := make(chan string)
			for range 4 {
				racer := newHost(t, address, nil)
				go func() {
					r, err := racer.Submit(h.ctx, spec)
					if err != nil {
						t.Error(err)
					}
					ids <- r.ID
				}()
			}
			if made := slices.Compact([]string{<-ids, <-ids, <-ids, <-ids}); len(made) != 1 {
				t.Errorf("one key made %v", made)
			}
			spec.Input = "other"
			if _, err := h.Submit(h.ctx, spec); !errors.Is(err, KeyReused) {
				t.Errorf("another request gave %v", err)
			}
			spec.By.Name = "bob"
			_, err := h.Submit(h.ctx, spec)
			h.ok(err)
		}
		if all, err := List(h.from(), Filter{}); len(all) != 4 {
			t.Errorf("there are %d runs (%v)", len(all), err)
		}
	})
}

func TestArtifactsReachOtherHostsOnlyThroughASharedStore(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		contents := map[string]string{"data.bin": "a\x00\xff", "empty.txt": ""}
		h, far := newHost(t, address, map[string]Func{"job": func(_ context.Context, a *Active) error {
			if _, _, err := a.Create("../escape"); !errors.Is(err, ArtifactFailed) {
				t.Errorf("a name with a folder gave %v", err)
			}
			for name, content := range contents {
				file, _, err := a.Create(name)
				if err != nil {
					return err
				}
				_, _ = file.WriteString(content)
				_ = file.Close()
			}
			return nil
		}}), newHost(t, address, nil)
		id := h.submit(Spec{Kind: "job"})
		h.ok(h.Drive(h.ctx, id))
		if got := h.is(id, Done).Artifacts; !slices.Equal(got, []string{"runs/" + id + "/data.bin", "runs/" + id + "/empty.txt"}) {
			t.Errorf("the artifacts are %v", got)
		}
		for name, content := range contents {
			for _, at := range []host{h, far} {
				path, err := at.Artifact(at.from(), id, name)
				if at.Dir == far.Dir && !h.DB.Postgres {
					if !errors.Is(err, NoArtifact) {
						t.Errorf("SQLite gave %v", err)
					}
				} else if got, _ := os.ReadFile(path); err != nil || string(got) != content {
					t.Errorf("%s holds %q (%v)", name, got, err)
				}
			}
		}
		if _, err := h.Artifact(h.from(), id, "../../.tandem/STOP"); !errors.Is(err, NoArtifact) {
			t.Errorf("a path gave %v", err)
		}
	})
}

func TestAPanicOrAnUnknownKindEndsOnlyItsOwnRun(t *testing.T) {
	h := newHost(t, storetest.SQLite(t), map[string]Func{"job": func(context.Context, *Active) error { panic("oops") }})
	for kind, want := range map[string]State{"job": Interrupted, "unheard-of": Failed} {
		id := h.submit(Spec{Kind: kind})
		h.ok(h.Drive(h.ctx, id))
		h.is(id, want)
	}
}

func TestListsAreFilteredAndPagedNewestFirst(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		h := newHost(t, address, nil)
		a, b, c := h.submit(Spec{Kind: "job", Thread: "t"}), h.submit(Spec{Kind: "plan", Project: "p"}), h.submit(Spec{Kind: "job"})
		h.ok(h.ask(c, Cancel))
		h.ok(h.DB.Write(h.ctx, func(tx *store.Tx) error { return (&Active{Run: Run{ID: b}}).TakeEffect(tx) }))
		ended := h.is(strings.ToUpper(c), Cancelled).Ended
		for filter, want := range map[*Filter][]string{
			{}: {c, b, a}, {Kind: "job"}: {c, a}, {Open: true}: {b, a}, {State: Cancelled}: {c}, {Effects: true}: {b}, {Project: "p"}: {b},
			{Thread: "t"}: {a}, {Before: 3, Limit: 1}: {b}, {Since: ended}: {c, b, a}, {Since: ended.Add(1e6), Kind: "job"}: {a},
		} {
			runs, err := List(h.from(), *filter)
			if err != nil || !slices.EqualFunc(runs, want, func(r Run, id string) bool { return r.ID == id }) {
				t.Errorf("%+v gave %d runs (%v), want %v", filter, len(runs), err, want)
			}
		}
	})
}

func TestAnArtifactThatManyFetchAtOnceIsWholeForEach(t *testing.T) {
	t.Parallel()
	address, content := storetest.Postgres(t), make([]byte, 4<<20)
	h, far := newHost(t, address, nil), newHost(t, address, nil)
	id := h.submit(Spec{Kind: "job"})
	h.ok(h.DB.Write(h.ctx, func(tx *store.Tx) error { return h.Put(tx, id, "cube", content) }))
	for range 5 {
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() {
				path, err := far.Artifact(far.from(), strings.ToUpper(id), "cube")
				if got, _ := os.ReadFile(path); err != nil || len(got) != len(content) {
					t.Errorf("read %d of %d bytes (%v)", len(got), len(content), err)
				}
			})
		}
		readers.Wait()
		h.ok(os.Remove(far.artifactPath(id, "cube")))
	}
}
