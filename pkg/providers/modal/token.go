package modal

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"
)

const (
	// assumedLife is the SDK's, for a token that does not say when it expires.
	assumedLife  = 20 * time.Minute
	renewalLimit = time.Minute
)

// A token is a short-lived credential. It is renewed in the background from half
// its life on, so that a timed call waits for one only after a long silence.
type token struct {
	fetch   func(context.Context) (string, error)
	current atomic.Pointer[issued]
	renewal singleflight.Group
}

type issued struct {
	text           string
	renew, expires time.Time
}

func (t *token) set(text string) {
	life := assumedLife
	var claims jwt.RegisteredClaims
	// The token is the server's to verify. Only its expiry is of use here.
	if _, _, err := jwt.NewParser().ParseUnverified(text, &claims); err == nil && claims.ExpiresAt != nil {
		life = time.Until(claims.ExpiresAt.Time)
	}
	now := time.Now()
	// The margin is for the journey to the server, and its clock.
	t.current.Store(&issued{text: text, renew: now.Add(life / 2), expires: now.Add(life - life/10)})
}

// held returns the token as it is, valid or not.
func (t *token) held() string {
	if current := t.current.Load(); current != nil {
		return current.text
	}
	return ""
}

func (t *token) get(ctx context.Context) (string, error) {
	current := t.current.Load()
	if current != nil && time.Now().Before(current.renew) {
		return current.text, nil
	}
	renewed := t.renewal.DoChan("", func() (any, error) { return nil, t.renew(ctx) })
	if current != nil && time.Now().Before(current.expires) {
		return current.text, nil
	}
	select {
	case outcome := <-renewed:
		return t.held(), outcome.Err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// renew outlives ctx, because other calls may be waiting for it.
func (t *token) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewalLimit)
	defer cancel()
	text, err := t.fetch(ctx)
	if err != nil {
		return err
	}
	if text == "" {
		return errors.New("the server sent an empty token")
	}
	t.set(text)
	return nil
}
