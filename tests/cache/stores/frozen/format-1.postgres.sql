CREATE TABLE blocks (
    pair bytea NOT NULL
);
CREATE TABLE decisions (
    id text NOT NULL,
    kind text NOT NULL,
    key bytea NOT NULL,
    entry_key bytea NOT NULL,
    entry_id text NOT NULL,
    tenant bytea NOT NULL,
    namespace text NOT NULL,
    model text NOT NULL,
    created double precision NOT NULL,
    size bigint NOT NULL,
    cosine double precision NOT NULL,
    probability double precision NOT NULL,
    reason text NOT NULL,
    judge text NOT NULL,
    shadow boolean NOT NULL,
    label boolean,
    labelled_by text,
    q_new bytea NOT NULL,
    q_cached bytea NOT NULL,
    cached_answer bytea NOT NULL,
    fresh_answer bytea
);
CREATE TABLE entries (
    key bytea NOT NULL,
    id text NOT NULL,
    partition bytea NOT NULL,
    tenant bytea NOT NULL,
    namespace text NOT NULL,
    model text NOT NULL,
    protocol text NOT NULL,
    created double precision NOT NULL,
    size bigint NOT NULL,
    embedder text NOT NULL,
    usage bytea NOT NULL,
    question bytea,
    reply bytea NOT NULL
);
CREATE TABLE latency (
    period bigint NOT NULL,
    outcome text NOT NULL,
    bucket integer NOT NULL,
    requests bigint NOT NULL
);
CREATE TABLE ledger (
    period bigint NOT NULL,
    model text NOT NULL,
    outcome text NOT NULL,
    reason text NOT NULL,
    estimated boolean NOT NULL,
    priced boolean NOT NULL,
    requests bigint NOT NULL,
    input_tokens bigint,
    cached_input_tokens bigint,
    cache_write_tokens bigint,
    output_tokens bigint,
    reasoning_tokens bigint,
    input_with_known_cache bigint NOT NULL,
    cost double precision NOT NULL
);
CREATE TABLE notices (
    seq bigint NOT NULL,
    created double precision NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE notices ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME notices_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE secret (
    value bytea NOT NULL
);
CREATE TABLE truehit_format (
    version integer NOT NULL
);
CREATE TABLE vectors (
    seq bigint NOT NULL,
    entry_key bytea NOT NULL,
    space bytea NOT NULL,
    vector halfvec NOT NULL
);
ALTER TABLE vectors ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME vectors_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO blocks VALUES ('\x70616972');
INSERT INTO decisions VALUES ('d1', 'served', '\x6b65792d33', '\x6b65792d31', 'id1', '\x74', 'docs', 'm', 1790000003, 530, 0.9, 0.99, 'model', 'j1', false, false, 'operator', '\x4c612067617265203f', '\x4fc3b920657374206c612067617265203f', '\x4963692e', NULL);
INSERT INTO entries VALUES ('\x6b65792d31', 'id1', '\x70', '\x74', 'docs', 'm', 'chat', 1790000001, 1529, 'e', '\x7b22696e7075745f746f6b656e73223a3130302c226361636865645f696e7075745f746f6b656e73223a6e756c6c2c2263616368655f77726974655f746f6b656e73223a6e756c6c2c226f75747075745f746f6b656e73223a32302c22726561736f6e696e675f746f6b656e73223a6e756c6c2c22657374696d61746564223a66616c73657d', '\x4fc3b920657374206c612067617265203f', '\x7b22616e73776572223a317d');
INSERT INTO entries VALUES ('\x6b65792d32', 'id2', '\x70', '\x74', 'docs', 'm', 'chat', 1790000002, 1516, 'e', '\x7b22696e7075745f746f6b656e73223a3130302c226361636865645f696e7075745f746f6b656e73223a6e756c6c2c2263616368655f77726974655f746f6b656e73223a6e756c6c2c226f75747075745f746f6b656e73223a32302c22726561736f6e696e675f746f6b656e73223a6e756c6c2c22657374696d61746564223a66616c73657d', '\x5768793f', '\x7b22616e73776572223a327d');
INSERT INTO latency VALUES (1789999800, 'exact', 30, 3);
INSERT INTO ledger VALUES (1789999800, 'm', 'exact', 'identical', false, true, 3, 300, NULL, NULL, 60, NULL, 0, 0.25);
INSERT INTO notices OVERRIDING SYSTEM VALUE VALUES (1, 1790000000, '\x7b2274797065223a22626c6f636b222c2270616972223a226347467063673d3d222c22626c6f636b6564223a747275657d');
INSERT INTO notices OVERRIDING SYSTEM VALUE VALUES (2, 1790000000, '\x7b2274797065223a227075726765222c226265666f7265223a352e302c226e616d657370616365223a226f6c64222c226d6f64656c223a6e756c6c2c226964223a6e756c6c7d');
INSERT INTO notices OVERRIDING SYSTEM VALUE VALUES (3, 1790000000, '\x7b2274797065223a227265706c6163656d656e74222c226b6579223a22613256354c54453d222c226f6c645f6964223a22696430227d');
INSERT INTO secret VALUES ('\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f');
INSERT INTO truehit_format VALUES (1);
INSERT INTO vectors OVERRIDING SYSTEM VALUE VALUES (1, '\x6b65792d31', '\x7370616365', '[1,0,0]');
INSERT INTO vectors OVERRIDING SYSTEM VALUE VALUES (2, '\x6b65792d32', '\x7370616365', '[0,1,0]');
SELECT pg_catalog.setval('notices_seq_seq', 3, true);
SELECT pg_catalog.setval('vectors_seq_seq', 2, true);
ALTER TABLE ONLY blocks
    ADD CONSTRAINT blocks_pkey PRIMARY KEY (pair);
ALTER TABLE ONLY decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (key);
ALTER TABLE ONLY latency
    ADD CONSTRAINT latency_pkey PRIMARY KEY (period, outcome, bucket);
ALTER TABLE ONLY ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (period, model, outcome, reason, estimated, priced);
ALTER TABLE ONLY notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY truehit_format
    ADD CONSTRAINT truehit_format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY vectors
    ADD CONSTRAINT vectors_entry_key_key UNIQUE (entry_key);
CREATE INDEX decisions_by_age ON decisions USING btree (created, size);
CREATE INDEX decisions_by_key ON decisions USING btree (key);
CREATE INDEX decisions_by_kind ON decisions USING btree (kind, created);
CREATE INDEX entries_by_age ON entries USING btree (created, size);
CREATE INDEX entries_by_embedder ON entries USING btree (embedder) WHERE (question IS NOT NULL);
CREATE INDEX entries_by_id ON entries USING btree (id);
CREATE INDEX labelled_decisions ON decisions USING btree (created) WHERE (label IS NOT NULL);
CREATE INDEX vectors_by_space ON vectors USING btree (space, seq);
ALTER TABLE ONLY vectors
    ADD CONSTRAINT vectors_entry_key_fkey FOREIGN KEY (entry_key) REFERENCES entries(key) ON DELETE CASCADE;
