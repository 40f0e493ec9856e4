package workload

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
)

// parquetRow is laid out as DuckDB, Spark and Arrow would: every column may be null, and is plain
// unless it has few enough values for a dictionary to pay.
type parquetRow struct {
	RecordID   *string `parquet:"record_id,plain"`
	Subscriber *string `parquet:"subscriber,plain"`
	SessionID  *string `parquet:"session_id,plain"`
	Time       *int64  `parquet:"ts,plain,timestamp(microsecond)"`
	Service    *string `parquet:"service,dict"`
	Seconds    *int64  `parquet:"duration_s,dict"`
	Bytes      *int64  `parquet:"bytes,plain"`
	Charge     *int64  `parquet:"charge,plain,decimal(4:18)"`
}

// DuckDB's default, and about Arrow's.
const rowsPerRowGroup, bytesPerPage = 122_880, 1 << 20

func (u Usage) writeParquet(to io.Writer, n int) error {
	w := parquet.NewGenericWriter[parquetRow](to, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1),
		parquet.MaxRowsPerRowGroup(rowsPerRowGroup), parquet.PageBufferSize(bytesPerPage))
	for row := n * u.RowsPerFile; row < (n+1)*u.RowsPerFile; row++ {
		id, v := u.record(row)
		_, err := w.Write([]parquetRow{{
			RecordID:   new(fmt.Sprintf("%016x%016x", id.Uint64(), id.Uint64())),
			Subscriber: new(fmt.Sprintf("467%08d", v.subscriber)),
			SessionID:  new(fmt.Sprintf("%012x", v.session)),
			Time:       new(v.time().UnixMicro()),
			Service:    new(services[v.service]),
			Seconds:    new(int64(v.seconds)),
			Bytes:      new(int64(v.bytes)),
			Charge:     new(int64(v.charge)),
		}})
		if err != nil {
			return err
		}
	}
	return w.Close()
}
