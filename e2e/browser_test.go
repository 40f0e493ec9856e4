package e2e

import (
	"context"
	"os"
	"os/exec"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browser is a tab of headless Chromium. It works as a person with only a keyboard does.
type browser struct {
	site *site
	ctx  context.Context
}

func (s *site) browser() browser {
	s.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("WEIR_TEST_NEED_SERVERS") == "" {
		s.Skip("needs chromium on the PATH")
	}
	s.must(err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update",
			true), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(patience))
	ctx, stop := context.WithTimeout(context.Background(), 3*patience)
	s.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	s.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	s.Cleanup(stop)
	return browser{s, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.site.Helper()
	b.site.must(chromedp.Do(b.ctx, steps...))
}

func (b browser) evaluate(script string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
}

// sees waits until the page has all the phrases, with any run of white space as one space.
func (b browser) sees(phrases ...string) {
	b.site.Helper()
	b.site.until(func() error {
		time.Sleep(50 * time.Millisecond)
		text, err := b.evaluate(`document.body.innerText.replace(/\s+/g, " ")`)
		if err != nil {
			return err
		}
		return says(text, phrases...)
	})
}

// press tabs to the link or button that has a text, and presses Enter.
func (b browser) press(text string) {
	b.site.Helper()
	b.site.until(func() error {
		focused, err := b.evaluate(`document.activeElement.matches("a, button") ? document.activeElement.innerText.replace(/\s+/g, " ") : ""`)
		if err == nil && focused != text {
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		return expect(focused == text, "Tab does not reach %q: %v", text, err)
	})
	b.do(chromedp.KeyEvent(kb.Enter))
}

// write replaces the text of the field that has the focus.
func (b browser) write(text string) {
	b.site.Helper()
	b.site.until(func() error {
		_, err := b.evaluate(`document.activeElement.select() ?? ""`)
		return err
	})
	b.do(chromedp.KeyEvent(text))
}

func (b browser) logIn(url, token string) {
	b.site.Helper()
	b.do(chromedp.Navigate(url))
	b.write(token + kb.Enter)
}
