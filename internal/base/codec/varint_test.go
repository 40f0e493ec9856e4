package codec

import (
	"encoding/hex"
	"math"
	"testing"
)

func TestFieldsKeepTheirBytesAndACutIsSeen(t *testing.T) {
	data := AppendInt(nil, -3)
	data = AppendUint(data, 300)
	data = AppendBool(data, true)
	data = AppendInt(data, int64(math.MinInt64))
	data = AppendBytes(data, "ab")
	if got, want := hex.EncodeToString(data), "05"+"ac02"+"02"+"ffffffffffffffffff01"+"046162"; got != want {
		t.Fatalf("the bytes are %s, want %s", got, want)
	}
	for size := range len(data) + 1 {
		r := Reader{Rest: data[:size]}
		got := [...]any{r.Int(), r.Uint(), r.Bool(), r.Int(), string(r.Bytes())}
		want := [...]any{int64(-3), uint64(300), true, int64(math.MinInt64), "ab"}
		isWhole := size == len(data)
		if (got == want) != isWhole || (r.Err(Format{Name: "it"}) == nil) != isWhole || len(r.Rest) > 0 {
			t.Errorf("%d of %d bytes give %v, and damaged is %t", size, len(data), got, r.Damaged)
		}
	}
	negative := Reader{Rest: AppendInt(nil, -1)}
	if negative.Bytes() != nil || !negative.Damaged {
		t.Error("a negative length was taken")
	}
}
