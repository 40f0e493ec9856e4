-- This runs as one transaction. Of two nodes that run it at once, the second fails at the first table.
CREATE TABLE weir_schema (version int PRIMARY KEY);
INSERT INTO weir_schema VALUES (1);

CREATE TABLE weir_topics (name text COLLATE "C" PRIMARY KEY, partitions int NOT NULL);

-- Whoever appends to a partition locks its row, so positions have no gaps, and commit in order.
CREATE TABLE weir_partitions (
    topic text COLLATE "C",
    number int,
    -- Random, as a sequence would repeat itself after a restore.
    id bigint NOT NULL DEFAULT ('x' || left(md5(gen_random_uuid()::text), 16))::bit(64)::bigint,
    token bigint NOT NULL DEFAULT 0, -- of the latest owner
    head bigint NOT NULL DEFAULT 0,  -- the position of the latest entry
    stamp bigint NOT NULL DEFAULT 0, -- and its stamp
    sealed boolean NOT NULL DEFAULT false,
    PRIMARY KEY (topic, number)
) WITH (fillfactor = 30);

-- A stream's unread messages, and a table's changelog. A stamp is a random number that names a commit.
CREATE TABLE weir_entries (
    partition bigint,
    position bigint,
    stamp bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (partition, position)
) WITH (
    autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0,
    toast.autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_threshold = 1000,
    toast.autovacuum_vacuum_cost_delay = 0
);
ALTER TABLE weir_entries ALTER data SET STORAGE EXTERNAL; -- it is compressed already

-- A sender's commits below the serial are refused. It has a row only if it has been in doubt about one.
CREATE TABLE weir_fences (sender bigint PRIMARY KEY, serial bigint NOT NULL, at timestamptz NOT NULL DEFAULT now());

CREATE TABLE weir_sessions (id bigint PRIMARY KEY, until timestamptz NOT NULL) WITH (fillfactor = 30);

CREATE TABLE weir_groups (name text COLLATE "C" PRIMARY KEY, stamp bigint NOT NULL, state bytea NOT NULL);

CREATE UNLOGGED TABLE weir_notices (
    id bigint PRIMARY KEY,
    notices bytea[] NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);

-- It commits by itself, so that it holds no lock while the server waits for its caller.
CREATE PROCEDURE weir_commit(
    new_stamp bigint,
    -- The partitions to append to, in the order that everyone locks them, and the entries of each in turn.
    topics text[], numbers int[], counts int[], entries bytea[],
    -- Which of those the caller holds, or 0, and how it last saw that one.
    held int, held_token bigint, held_stamp bigint,
    -- Or else who sends, and whether an earlier commit of theirs is in doubt.
    sent_by bigint, sent_serial bigint, in_doubt boolean,
    -- Entries to delete: after one position, up to another, whose entry must have the stamp unless that is 0.
    cut_partitions bigint[], cut_after bigint[], cut_to bigint[], cut_stamps bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    p weir_partitions;
    done int := 0;
BEGIN
    IF held = 0 THEN
        PERFORM pg_advisory_xact_lock(sent_by);
        IF EXISTS (SELECT FROM weir_fences WHERE sender = sent_by AND serial > sent_serial) THEN
            RAISE 'a later send has overtaken this one' USING ERRCODE = 'WR003';
        END IF;
        IF in_doubt THEN
            INSERT INTO weir_fences VALUES (sent_by, sent_serial)
                ON CONFLICT (sender) DO UPDATE SET serial = sent_serial, at = now();
        END IF;
    END IF;

    FOR i IN 1 .. cardinality(topics) LOOP
        SELECT * INTO p FROM weir_partitions WHERE topic = topics[i] AND number = numbers[i] FOR UPDATE;
        IF NOT FOUND THEN
            RAISE '%, partition %', topics[i], numbers[i] USING ERRCODE = 'WR001';
        ELSIF p.sealed THEN
            RAISE 'the stream is sealed' USING ERRCODE = 'WR009';
        ELSIF i = held AND p.token > held_token THEN
            RAISE 'there is a later owner' USING ERRCODE = 'WR002';
        ELSIF i = held AND (p.token <> held_token OR p.stamp <> held_stamp) THEN
            RAISE 'the table is not as its owner left it' USING ERRCODE = 'WR003';
        END IF;
        UPDATE weir_partitions SET head = head + counts[i], stamp = new_stamp
            WHERE topic = p.topic AND number = p.number;
        INSERT INTO weir_entries
            SELECT p.id, p.head + n, new_stamp, entry
            FROM unnest(entries[done + 1 : done + counts[i]]) WITH ORDINALITY AS e (entry, n);
        done := done + counts[i];
    END LOOP;

    FOR i IN 1 .. coalesce(cardinality(cut_partitions), 0) LOOP
        IF cut_stamps[i] <> 0 AND NOT EXISTS (
            SELECT FROM weir_entries
            WHERE partition = cut_partitions[i] AND position = cut_to[i] AND stamp = cut_stamps[i]
        ) THEN
            RAISE 'a message that was read is no longer there' USING ERRCODE = 'WR003';
        END IF;
        DELETE FROM weir_entries
            WHERE partition = cut_partitions[i] AND position > cut_after[i] AND position <= cut_to[i];
    END LOOP;
    COMMIT;

    -- Transactions that notify commit one at a time, so this one is kept from waiting for the disk.
    FOR i IN 1 .. cardinality(topics) LOOP
        IF i <> held THEN
            PERFORM pg_notify('weir', ' ' || topics[i] || '/' || numbers[i]);
        END IF;
    END LOOP;
    COMMIT;
END
$$;
