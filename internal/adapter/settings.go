// Package adapter holds the small jobs that several adapters have in common:
// reading their settings, wording commands, bounding output and paging listings.
package adapter

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandclock/sandclock/pkg/providers"
)

const maxKeyBytes = 8 << 10

var variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]{0,127}$|^[a-z_]{1,32}$`)

// Key returns the credential in the environment variable that api_key_env names.
func Key(host providers.Host, variable string) (string, error) {
	key, err := OptionalKey(host, variable)
	if err == nil && key == "" {
		err = providers.Fail(providers.OwnerAccount, fmt.Errorf("%s is not set: export the API key under that name", variable))
	}
	return key, err
}

// OptionalKey is Key for a server that may run without one.
func OptionalKey(host providers.Host, variable string) (string, error) {
	// Neither message shows the value: it may be a key in the wrong place.
	if !variableName.MatchString(variable) {
		return "", fmt.Errorf("api_key_env must be the name of an environment variable, such as MY_API_KEY, and not the key itself")
	}
	key := strings.TrimSpace(host.Getenv(variable))
	if len(key) > maxKeyBytes || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", providers.Fail(providers.OwnerAccount,
			fmt.Errorf("%s does not hold a key: a key is one line of at most %d ASCII characters", variable, maxKeyBytes))
	}
	return key, nil
}

// An Endpoint is the base URL of an API.
type Endpoint struct {
	// URL has no trailing slash.
	URL string
	// Host is host:port.
	Host   string
	Secure bool
}

// ParseEndpoint checks a base URL. Its error names source, the key or variable
// that text came from, and never shows text, which may hold a password.
func ParseEndpoint(source, text string) (Endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return Endpoint{}, fmt.Errorf("%s must be a URL that starts with https:// or http://", source)
	}
	if u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "" {
		return Endpoint{}, fmt.Errorf("%s must be a URL without a user, password, query or fragment", source)
	}
	secure, port := u.Scheme == "https", "80"
	if secure {
		port = "443"
	}
	return Endpoint{
		URL:    strings.TrimRight(u.String(), "/"),
		Host:   net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)),
		Secure: secure,
	}, nil
}

// ChooseEndpoint returns the endpoint setting, or else the first of the
// environment variables that is set, or else fallback.
func ChooseEndpoint(host providers.Host, setting, fallback string, variables ...string) (Endpoint, error) {
	if setting != "" {
		return ParseEndpoint("endpoint", setting)
	}
	for _, variable := range variables {
		if text := host.Getenv(variable); text != "" {
			return ParseEndpoint(variable, text)
		}
	}
	return ParseEndpoint(strings.Join(append([]string{"endpoint"}, variables...), " or "), fallback)
}

// ParseSizes reads the sizes setting, which names a template or snapshot for each size.
func ParseSizes(setting map[string]string) (map[providers.Size]string, error) {
	sizes := map[providers.Size]string{}
	for _, text := range slices.Sorted(maps.Keys(setting)) {
		size, err := providers.ParseSize(text)
		switch {
		case err != nil:
			return nil, fmt.Errorf("sizes: %w", err)
		case sizes[size] != "":
			return nil, fmt.Errorf("sizes: %s is there twice: keep one", size)
		case strings.TrimSpace(setting[text]) == "":
			return nil, fmt.Errorf("sizes: %s has no name after it", text)
		}
		sizes[size] = strings.TrimSpace(setting[text])
	}
	return sizes, nil
}

// CheckWorkspace checks the workspace setting.
func CheckWorkspace(dir string) error {
	if !path.IsAbs(dir) || path.Clean(dir) != dir {
		return fmt.Errorf("workspace %q must be an absolute path with no trailing slash, such as /workspace", dir)
	}
	return nil
}
