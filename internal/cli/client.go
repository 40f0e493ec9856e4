package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// serverFlags name a server to go through.
type serverFlags struct {
	Server        string `group:"Server" help:"Go through this server's API. One that has the embedded data folder is found by itself." placeholder:"URL"`
	AdminToken    string `group:"Server" help:"Its token. Prefer the variable." placeholder:"SECRET"`
	ObserverToken string `group:"Server" help:"Or one that can only read. Prefer the variable." placeholder:"SECRET"`
	EnqueueToken  string `group:"Server" help:"Or one that can only add jobs. Prefer the variable." placeholder:"SECRET"`
}

// apiClient calls a server, or the same routes within this process.
type apiClient struct {
	httpapi.Local
	client *http.Client
	queues *service.Service // nil unless it is within this process
	alone  bool             // it is within this process, and no other can be on the log
}

type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func (f serverFlags) named() *apiClient {
	return &apiClient{
		Local: httpapi.Local{
			URL: strings.TrimSuffix(f.Server, "/"), Token: cmp.Or(f.AdminToken, f.ObserverToken, f.EnqueueToken),
		},
		client: &http.Client{},
	}
}

// directOrThroughServer calls direct. If a server turns out to have the embedded data
// folder, it calls through instead.
func directOrThroughServer(
	ctx context.Context,
	o backend.Options,
	direct func() error,
	through func(*apiClient) error,
) error {
	// Another command may have the folder for a moment, or a server may be starting.
	for began := time.Now(); ; {
		err := direct()
		if !errors.Is(err, backend.ErrLogInUse) {
			return err
		}
		if local, missing := httpapi.FindLocal(o.Data); missing == nil {
			return through(&apiClient{Local: local, client: &http.Client{Transport: rpc.Pinned(local.Pin)}})
		}
		if time.Since(began) > 10*time.Second || retry.Sleep(ctx, 50*time.Millisecond) != nil {
			return err
		}
	}
}

// withAPI calls use with the server that is named, or the one that has the data folder, or else with the log itself.
func withAPI(
	ctx context.Context,
	f serverFlags,
	o backend.Options,
	queueFile string,
	use func(context.Context, *apiClient) error,
) error {
	if f.Server != "" {
		return use(ctx, f.named())
	}
	config, err := profiles.LoadQueues(queueFile)
	if err != nil {
		return err
	}
	o, removeCache, err := backend.WithOwnCache(o) // for when it must stand in for workers
	if err != nil {
		return err
	}
	defer removeCache()
	service, err := service.New(config, o)
	if err != nil {
		return err
	}
	o = service.Options()
	return directOrThroughServer(ctx, o, func() error {
		return backend.With(ctx, o, "operator", false, func(b *backend.Backend) error {
			return service.With(ctx, b, func(ctx context.Context) error {
				token := httpapi.LocalToken()
				handler := httpapi.Handler(httpapi.Config{
					Guard: &auth.Guard{Tokens: []auth.Token{token}}, Queues: service, Logger: zap.NewNop(),
				})
				return use(ctx, &apiClient{
					Local:  httpapi.Local{URL: "http://weir", Token: string(token.Secret)},
					client: &http.Client{Transport: inProcess{handler}},
					queues: service,
					alone:  !b.Coordinator.Shared(),
				})
			})
		})
	}, func(a *apiClient) error { return use(ctx, a) })
}

// open makes a call, and returns the body of a success. A body of bytes goes as it is.
func (a *apiClient) open(ctx context.Context, method, path string, body any) (_ *http.Response, err error) {
	text, isText := body.([]byte)
	if body != nil && !isText {
		var buffer bytes.Buffer
		if err := printJSON(&buffer, body); err != nil {
			return nil, err
		}
		text = buffer.Bytes()
	}
	request, err := http.NewRequestWithContext(ctx, method, a.URL+"/api/v1"+path, bytes.NewReader(text))
	if err != nil {
		return nil, errs.Newf(errs.ErrMistake, "--server: %w", errors.Unwrap(err))
	}
	request.Header.Set("Authorization", "Bearer "+a.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	err = httpapi.RefusalOf(response)
	if response.StatusCode/100 == 4 {
		return nil, errs.Mark(err, errs.ErrMistake)
	}
	return nil, err
}

func (a *apiClient) call(ctx context.Context, method, path string, body, into any) error {
	response, err := a.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	if into != nil {
		decoder := json.NewDecoder(response.Body)
		decoder.UseNumber() // a session's sums are exact
		err = decoder.Decode(into)
	}
	return errors.Join(err, response.Body.Close())
}
