//go:build !unix

package ioc

// Suspend fails the test: only Unix can freeze a process.
func (i *IOC) Suspend() { i.t.Fatal("suspending a server needs Unix") }

// Resume fails the test, as Suspend does.
func (i *IOC) Resume() { i.Suspend() }
