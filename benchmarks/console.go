package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/testkit/rig"
)

type consoleCommand struct {
	Batches  int  `default:"100000" help:"How many batches the large workflow has, each with 10 rejects."`
	Sessions int  `default:"1000000" help:"How many sessions it has open."`
	Runs     int  `default:"9" help:"How often to open each page, in turns."`
	Reuse    bool `help:"Take the large workflow that an earlier run has left in --dir."`
}

// screen is a page, and the text that shows that its first screen is there: among the examples, and in the
// large workflow. With a link to follow, it is the page behind that.
type screen struct {
	name, example, tab, follow string
	small, large               string
}

var screens = []screen{
	{name: "Overview", small: "Rows written", large: "Rows written"},
	{name: "Flow", example: "calls", tab: "", small: "Rows made", large: "Rows made"},
	{name: "Rows", example: "calls", tab: "/rows", small: "c-1001", large: "customer-1"},
	{name: "A row", example: "calls", tab: "/rows", follow: "Records", small: "1 record", large: "1 record"},
	{name: "Periods", example: "metering", tab: "/periods", small: "2026-03-01", large: "2026-02-01"},
	{name: "Sessions", example: "metering", tab: "/sessions", small: "acme", large: "customer-"},
	{name: "Totals", example: "calls", tab: "/totals", small: "All days", large: "All days"},
	{name: "Batches", example: "calls", tab: "/batches", small: "balances", large: "balances"},
	{name: "A batch", example: "calls", tab: "/batches/1", small: "Control totals", large: "Control totals"},
	{name: "A trace", example: "calls", tab: "/trace?file=switch1-0001.csv", small: "Fed", large: "Fed"},
	{name: "Rejects", example: "calls", tab: "/rejects", small: "No reject is waiting", large: "Write off…"},
	{name: "Duplicates", example: "calls", tab: "/duplicates", small: "The record kept", large: "The record kept"},
	{
		name: "The record kept", example: "calls", tab: "/duplicates", follow: "The record kept",
		small: "record that was kept", large: "record that was kept",
	},
	{name: "Corrections", example: "calls", tab: "/corrections", small: "No correction", large: "No correction"},
	{
		name: "A preview", example: "calls", tab: "/batches/latest", follow: "Back out…",
		small: "Preview: back out", large: "Preview: back out",
	},
	{
		name: "A preview, worked out", example: "calls", tab: "/batches/latest", follow: "Back out…",
		small: "nothing is changed yet", large: "nothing is changed yet",
	},
	{name: "Scale", example: "calls", tab: "/scale", small: "of its cores", large: "of its cores"},
	{name: "Partitions", example: "calls", tab: "/partitions", small: "Collectors", large: "Collectors"},
	{name: "Search", small: "Figures so far", large: "Figures so far"},
}

func (s screen) address(large bool, batches int) string {
	switch {
	case s.name == "Overview":
		return "/"
	case s.name == "Search" && large:
		return "/search?q=customer-7"
	case s.name == "Search":
		return "/search?q=acme"
	case large:
		return "/workflows/large" + strings.Replace(s.tab, "latest", fmt.Sprint(batches), 1)
	}
	return "/workflows/" + s.example + strings.Replace(s.tab, "latest", "1", 1)
}

func (c *consoleCommand) Run(ctx context.Context, b *bench) error {
	weir := b.path("bin", "weir")
	large := &pastWork{dir: b.path("console-large"), weir: weir, name: "large", filesPerBatch: 1}
	if !c.Reuse {
		if err := large.buildForConsole(ctx, c.Batches, c.Sessions); err != nil {
			return err
		}
	}
	small := b.path("console-small")
	if err := errors.Join(os.RemoveAll(small), os.CopyFS(small, os.DirFS("examples"))); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var tabs [2]*consoleTab
	sites := [][]string{{small, "calls/workflow.yaml", "metering/workflow.yaml"}, {large.dir, "workflow.yaml"}}
	for i, site := range sites {
		address := api(fmt.Sprint("127.0.0.1:", commands.Port+38+i))
		server := rig.Start(ctx, site[0], nil, weir, slices.Concat([]string{"serve"}, site[1:], address.flags())...)
		defer server.Wait()
		defer stop()
		tab, err := openConsole(ctx, address)
		if err != nil {
			return fmt.Errorf("%w\n%s", err, server.Stderr.String())
		}
		tabs[i] = tab
	}
	return c.report(tabs)
}

func (c *consoleCommand) report(tabs [2]*consoleTab) error {
	fmt.Printf("Milliseconds to a page's first screen in Chromium, embedded, on %d cores: medians of %d.\n",
		runtime.NumCPU(), c.Runs)
	fmt.Printf("Large is %d batches, %d rejects and %d open sessions. Its server was ready in %.1f s.\n\n",
		c.Batches, c.Batches*rejectsPerFile, c.Sessions, tabs[1].ready.Seconds())
	fmt.Println("| Page | Opened: examples | Large | Ratio | Clicked: examples | Large | Ratio | First click |")
	fmt.Println("|---|---|---|---|---|---|---|---|")
	for _, s := range screens {
		var opened, clicked [2][]float64
		for range c.Runs {
			for i, tab := range tabs {
				byClick, byAddress, err := tab.time(s, i == 1, c.Batches)
				if err != nil {
					return fmt.Errorf("%s: %w", s.name, err)
				}
				clicked[i], opened[i] = append(clicked[i], byClick), append(opened[i], byAddress)
			}
		}
		fmt.Printf("| %s ", s.name)
		for _, times := range [][2][]float64{opened, clicked} {
			same := func(ms float64) float64 { return ms }
			few, many := median(times[0], same), median(times[1], same)
			fmt.Printf("| %.0f | %.0f | %.2f ", few, many, many/few)
		}
		fmt.Printf("| %.0f |\n", clicked[1][0])
	}
	return nil
}

// consoleTab is a browser that is logged in to a server.
type consoleTab struct {
	ctx   context.Context
	url   string
	ready time.Duration // from the server's start until it knew its workflows' totals
}

func openConsole(ctx context.Context, address api) (*consoleTab, error) {
	tab, began := &consoleTab{url: "http://" + string(address)}, time.Now()
	for !isSettled(ctx, tab.url) {
		if err := retry.Sleep(ctx, 100*time.Millisecond); err != nil || time.Since(began) > time.Minute {
			return nil, errors.Join(err, errors.New("the server has not become ready"))
		}
	}
	tab.ready = time.Since(began)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.WindowSize(1280, 900), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	context.AfterFunc(ctx, stop)
	tab.ctx, stop = chromedp.NewContext(ctx)
	context.AfterFunc(ctx, stop)
	return tab, chromedp.Do(tab.ctx, chromedp.Navigate(tab.url+"/login?token="+apiToken))
}

func isSettled(ctx context.Context, url string) bool {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url+"/api/v1/workflows", nil) // the URL is sound
	request.Header.Set("Authorization", "Bearer "+apiToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	var text strings.Builder
	_ = response.Write(&text) // a part of it has no totals
	return strings.Contains(text.String(), `"last_batch"`) && !strings.Contains(text.String(), `"last_batch":0`)
}

// shows is a script's way to wait until the page has some text, and has been laid out with it.
const shows = `const shows = (text) => new Promise((resolve, reject) => {
	const isThere = () => document.querySelector("main").innerText.includes(text);
	const look = () => (isThere() ? resolve(performance.now()) : setTimeout(look, 2));
	setTimeout(() => reject(new Error(document.body.innerText)), 30000);
	look();
});`

func (t *consoleTab) await(script string) (value string, err error) {
	err = chromedp.Do(t.ctx, chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		result, err := cdp.Call(ctx, target, cdpruntime.Evaluate, cdpruntime.EvaluateParams{
			Expression: "(async () => {" + shows + script + "})()", AwaitPromise: new(true), ReturnByValue: new(true),
		})
		if err == nil && result.ExceptionDetails != nil {
			return errors.New(result.ExceptionDetails.Exception.Description)
		}
		if err == nil {
			value = strings.Trim(string(result.Result.Value), `"`)
		}
		return err
	}))
	return value, err
}

// time opens a page from within the console, and then afresh by its address. It leaves the server at rest.
func (t *consoleTab) time(s screen, large bool, batches int) (byClick, byAddress float64, _ error) {
	const rest = `location.hash = "/none"; await shows("no such page");
		await new Promise((wake) => setTimeout(wake, 300));`
	address, text := "#"+s.address(large, batches), s.small
	if large {
		text = s.large
	}
	var err error
	if s.follow != "" {
		address, err = t.await(fmt.Sprintf(`location.hash = %q; await shows(%q);
			return [...document.querySelectorAll("td a")].find((a) => a.innerText === %[2]q).hash`, address, s.follow))
		if err != nil {
			return 0, 0, err
		}
	}
	clicked, err := t.await(rest + fmt.Sprintf(`const began = performance.now(); location.hash = %q;
		const took = await shows(%q) - began;`, address, text) + rest + `return took`)
	if err != nil {
		return 0, 0, err
	}
	if err := chromedp.Do(t.ctx, chromedp.Navigate("about:blank"), chromedp.Navigate(t.url+"/"+address)); err != nil {
		return 0, 0, err
	}
	opened, err := t.await(fmt.Sprintf(`const took = await shows(%q);`, text) + rest + `return took`)
	if err == nil {
		_, err = fmt.Sscan(clicked+" "+opened, &byClick, &byAddress)
	}
	return byClick, byAddress, err
}
