// Command orders stores an order, and adds the job that sends its receipt. Both happen, or neither does.
//
//	export DATABASE_URL=postgres://shop@localhost/shop   # or mysql://
//	go run ./examples/orders examples/orders/queues.yaml 1001 ada 2500
//	weir serve examples/orders/queues.yaml
//
// The server runs the job, and can be started before or after. Placing the same order again adds no second job.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"example.com/weir/queue"
)

type order struct {
	Number   string `json:"number"`
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

type shop struct {
	db          *sql.DB
	insertOrder string
	outbox      *queue.Outbox
}

// place commits an order and its job together.
func (s *shop) place(ctx context.Context, o order) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after the commit

	if _, err := s.outbox.AddTx(ctx, tx, queue.New{Queue: "receipts", Args: o}); err != nil {
		return err
	}
	// If the database refuses the order, the job goes with it.
	if _, err := tx.ExecContext(ctx, s.insertOrder, o.Number, o.Customer, o.Cents); err != nil {
		return fmt.Errorf("order %s: %w", o.Number, err)
	}
	return tx.Commit()
}

// connect opens either kind of database.
func (s *shop) connect(address string) (err error) {
	u, err := url.Parse(address)
	if err != nil {
		return errors.New("DATABASE_URL is not a URL")
	}
	if u.Scheme != "mysql" {
		s.insertOrder = "INSERT INTO orders VALUES ($1, $2, $3)"
		s.db, err = sql.Open("pgx", address)
		return err
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	s.insertOrder = "INSERT INTO orders VALUES (?, ?, ?)"
	s.db, err = sql.Open("mysql", config.FormatDSN())
	return err
}

func run(ctx context.Context, queueFile string, o order) (err error) {
	var s shop
	if s.outbox, err = queue.NewOutbox(queueFile); err != nil {
		return err
	}
	if err := s.connect(os.Getenv("DATABASE_URL")); err != nil {
		return err
	}
	_, err = s.db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS orders (
		number varchar(40) PRIMARY KEY, customer text NOT NULL, cents bigint NOT NULL CHECK (cents > 0))`)
	if err == nil {
		err = s.place(ctx, o)
	}
	return errors.Join(err, s.db.Close())
}

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: orders QUEUE_FILE NUMBER CUSTOMER CENTS")
	}
	cents, err := strconv.ParseInt(os.Args[4], 10, 64)
	if err == nil {
		err = run(context.Background(), os.Args[1], order{os.Args[2], os.Args[3], cents})
	}
	if err != nil {
		log.Fatal(err)
	}
}
