package e2e

import (
	"context"
	"os"
	"time"

	"example.com/weir/internal/testkit"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browser is a tab of headless Chromium. It works as a person with only a keyboard does.
type browser struct {
	harness *harness
	ctx     context.Context
}

func (h *harness) browser() browser {
	h.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testkit.Tool(h, "chromium")),
		chromedp.WindowSize(1280, 900),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(testkit.Patience))
	ctx, stop := context.WithTimeout(context.Background(), 3*testkit.Patience)
	h.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	h.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	h.Cleanup(stop)
	return browser{h, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.harness.Helper()
	b.harness.Must(chromedp.Do(b.ctx, steps...))
}

func (b browser) evaluate(script string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
}

// sees waits until the page has all the phrases, with any run of white space as one space.
func (b browser) sees(phrases ...string) {
	b.harness.Helper()
	b.harness.Until(func() error {
		time.Sleep(50 * time.Millisecond)
		text, err := b.evaluate(`document.body.innerText.replace(/\s+/g, " ")`)
		if err != nil {
			return err
		}
		return testkit.Contains(text, phrases...)
	})
}

// press tabs to the link or button that has a text, and presses Enter.
func (b browser) press(text string) {
	b.harness.Helper()
	b.harness.Until(func() error {
		focused, err := b.evaluate(`document.activeElement.matches("a, button") ? document.activeElement.innerText.replace(/\s+/g, " ") : ""`)
		if err == nil && focused != text {
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		return testkit.Expect(focused == text, "Tab does not reach %q: %v", text, err)
	})
	b.do(chromedp.KeyEvent(kb.Enter))
}

// write replaces the text of the field that has the focus.
func (b browser) write(text string) {
	b.harness.Helper()
	b.harness.Until(func() error {
		_, err := b.evaluate(`document.activeElement.select() ?? ""`)
		return err
	})
	b.do(chromedp.KeyEvent(text))
}

func (b browser) logIn(url, token string) {
	b.harness.Helper()
	b.do(chromedp.Navigate(url))
	b.write(token + kb.Enter)
}
