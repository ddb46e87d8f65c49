package server

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/coder/websocket"

	"tandem/internal/access"
)

const (
	maxSockets  = 2000
	socketStall = 30 * time.Second // a client that takes nothing for this long is dropped
)

func wantsSocket(c caller) bool {
	return strings.EqualFold(c.request.Header.Get("Upgrade"), "websocket")
}

func (s *Server) roomForSocket() error {
	if s.hub.count.Load() >= maxSockets {
		return TooFast.New("the server already has %d WebSockets", maxSockets).WithHint("Close those that are not needed.")
	}
	return nil
}

// stillKnown fails once the token of an open socket has been revoked or has expired.
func (s *Server) stillKnown(ctx context.Context, c caller) (err error) {
	if _, known := s.keys.Recall(c.secret); !known && c.secret != "" {
		_, err = s.keys.Identify(ctx, c.secret)
	}
	return err
}

// socket upgrades a request, has feed write to it, and closes it with the reason why feed has returned.
func (s *Server) socket(c caller, feed func(context.Context, *websocket.Conn, *cork) error) {
	s.hub.clients.Add(1)
	defer s.hub.clients.Done()
	s.hub.count.Add(1)
	defer s.hub.count.Add(-1)
	wire := &cork{ResponseWriter: c.writer}
	conn, err := websocket.Accept(wire, c.request, &websocket.AcceptOptions{InsecureSkipVerify: true}) // checkNames has seen the Origin
	if err != nil {
		return // Accept has answered
	}
	defer conn.CloseNow() //nolint:errcheck // it is usually closed already
	ctx := conn.CloseRead(context.Background())
	defer context.AfterFunc(s.closing, func() { _ = conn.Close(websocket.StatusGoingAway, "the server is shutting down") })()
	go keepAlive(ctx, conn)
	switch err := feed(ctx, conn, wire); {
	case err == nil:
		_ = conn.Close(websocket.StatusNormalClosure, "the runs have ended")
	case errors.Is(err, access.Unknown):
		_ = conn.Close(websocket.StatusPolicyViolation, "the token is no longer valid")
	default:
		_ = conn.Close(websocket.StatusTryAgainLater, "resume from the last seq")
	}
}

// keepAlive keeps proxies from ending a quiet socket, and ends one whose client has vanished.
func keepAlive(ctx context.Context, conn *websocket.Conn) {
	for tick := time.Tick(socketStall); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		patience, cancel := context.WithTimeout(ctx, socketStall)
		if conn.Ping(patience) != nil {
			_ = conn.CloseNow()
		}
		cancel()
	}
}
