package cli

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

// terminal is standard error, shared by the log and a progress bar.
type terminal struct {
	mu    sync.Mutex
	phase string
	bar   *progressbar.ProgressBar
}

func (t *terminal) logger(level, format string) *zap.Logger {
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	config.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(config)
	if format == "text" {
		config.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
		config.ConsoleSeparator = " "
		encoder = zapcore.NewConsoleEncoder(config)
	}
	least, _ := zapcore.ParseLevel(level) // the flag allows only valid levels
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(t), least))
}

// Write prints a log line in the bar's place. The bar comes back with its next step.
func (t *terminal) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clear()
	return os.Stderr.Write(line)
}

// progress returns nil unless someone is watching.
func (t *terminal) progress() func(phase string, done, total int64) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	return func(phase string, done, total int64) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if total == 0 {
			return
		}
		if t.bar == nil || phase != t.phase || total != t.bar.GetMax64() {
			t.clear()
			t.phase, t.bar = phase, progressbar.NewOptions64(total,
				progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(phase),
				progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish())
		}
		// A bar that cannot be drawn does no harm. Set64 draws only a change of percent.
		_, _ = t.bar.Set64(done), t.bar.RenderBlank()
	}
}

func (t *terminal) clear() {
	if t.bar != nil {
		_ = t.bar.Clear()
	}
}

// done removes the bar.
func (t *terminal) done() { _, _ = t.Write(nil) }
