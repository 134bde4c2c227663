package boxlite

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"

	"github.com/sandclock/sandclock/internal/adapter"
	"github.com/sandclock/sandclock/internal/httpapi"
	"github.com/sandclock/sandclock/pkg/providers"
)

// A box is one running microVM.
type box struct {
	record
	provider *provider
	route    string
	env      map[string]string
}

func (b *box) ID() string { return b.record.ID }

func (b *box) Workspace() string { return b.provider.settings.Workspace }

func (*box) Close() error { return nil }

// Placement is the one call outside the timers, so it also checks uploads.
func (b *box) Placement(ctx context.Context) (providers.Placement, error) {
	return providers.Placement{Size: providers.Size{VCPUs: b.CPUs, MemoryGiB: b.MemoryMiB / 1024}}, b.checkUploads(ctx)
}

// checkUploads looks, until it has an answer, at where an upload lands. `boxlite
// serve` 0.9.7 reports success and adds a folder to the path.
func (b *box) checkUploads(ctx context.Context) error {
	if b.provider.uploadsChecked.Load() {
		return nil
	}
	const name, exitStray = ".sandclock-upload", 3
	if err := b.upload(ctx, path.Join(b.Workspace(), name), nil); err != nil {
		return err
	}
	out, err := b.Exec(ctx, providers.Command{Script: fmt.Sprintf("rm %[1]s || { rm extracted/%[1]s && rmdir extracted; exit %d; }", name, exitStray)})
	if err == nil {
		b.provider.uploadsStray.Store(out.ExitStatus == exitStray)
		b.provider.uploadsChecked.Store(true)
	}
	return err
}

func (b *box) List(ctx context.Context, dir string) ([]string, error) {
	return adapter.ListByCommand(ctx, b, dir)
}

func (b *box) Write(ctx context.Context, file string, data []byte) error {
	if b.provider.uploadsStray.Load() {
		return providers.Fail(providers.OwnerHarness, errors.New(
			"this BoxLite server does not put uploads where it is asked to: use a newer one, or a benchmark that writes no files"))
	}
	if err := adapter.CheckWrite(file, data); err != nil {
		return err
	}
	return b.upload(ctx, file, data)
}

// upload ends the folder with a slash, without which the cloud takes it for the file's path.
func (b *box) upload(ctx context.Context, file string, data []byte) error {
	dir, name := path.Split(file)
	var archive bytes.Buffer
	if err := adapter.WriteTar(&archive, name, data); err != nil {
		return err
	}
	return b.provider.api.Do(ctx, httpapi.Request{
		Method: http.MethodPut, Path: b.route + "/files", Query: url.Values{"path": {dir}}, Body: archive.Bytes(), ContentType: "application/x-tar",
	})
}

const tarFramingBytes = 64 << 10

func (b *box) Read(ctx context.Context, file string) ([]byte, error) {
	archive, err := b.provider.api.Bytes(ctx, httpapi.Request{
		Path: b.route + "/files", Query: url.Values{"path": {file}}, Limit: providers.MaxFileBytes + tarFramingBytes,
	})
	// The cloud reports a missing file as its own failure.
	if failure, ok := errors.AsType[*httpapi.Failure](err); ok && failure.Says("no such file", "does not exist") {
		return nil, fmt.Errorf("%s: %w (%w)", file, fs.ErrNotExist, err)
	}
	if err != nil {
		return nil, httpapi.PathError(file, err)
	}
	data, err := unpack(archive, path.Base(file))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	return data, nil
}

// unpack returns the file called name, which must be the archive's first.
func unpack(archive []byte, name string) ([]byte, error) {
	entries := tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, errors.New("it is not a regular file")
		case err != nil:
			return nil, err
		case header.Typeflag == tar.TypeDir:
			continue
		case header.Typeflag != tar.TypeReg || path.Base(header.Name) != name:
			return nil, errors.New("it is not a regular file")
		case header.Size > providers.MaxFileBytes:
			return nil, fmt.Errorf("it is larger than the limit of %d bytes", providers.MaxFileBytes)
		}
		data := make([]byte, header.Size)
		_, err = io.ReadFull(entries, data)
		return data, err
	}
}
