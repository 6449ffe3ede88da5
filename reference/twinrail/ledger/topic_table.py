"""The index's table of topics: a counter, the name, where its events lie, and then its `Summary`.

The column `holder` is the summary's shelf.
"""

SCHEMA = """
CREATE TABLE topics(changed INTEGER PRIMARY KEY, topic TEXT UNIQUE, refs TEXT,
                    kind TEXT, open INTEGER, awaits INTEGER, since_s REAL, due_s REAL, holder TEXT, readers TEXT);
CREATE INDEX open_topics ON topics(kind, holder) WHERE open;
CREATE INDEX shelves ON topics(holder, since_s) WHERE holder IS NOT NULL;
CREATE INDEX transcript ON topics(since_s) WHERE holder GLOB 'said:*';
CREATE INDEX awaiting_topics ON topics(changed) WHERE awaits;
CREATE INDEX timed_topics ON topics(due_s, since_s) WHERE due_s IS NOT NULL;
CREATE INDEX mail_topics ON topics(changed, readers) WHERE readers IS NOT NULL;
"""
INSERT = "INSERT OR REPLACE INTO topics VALUES(?,?,?,?,?,?,?,?,?,?)"
