BEGIN TRANSACTION;
CREATE TABLE pieces (
	id VARCHAR NOT NULL, 
	owner VARCHAR NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "pieces" VALUES('329fd37b6cd5','ada');
CREATE TABLE turns (
	id INTEGER NOT NULL, 
	owner VARCHAR NOT NULL, 
	session VARCHAR NOT NULL, 
	message TEXT NOT NULL, 
	reply TEXT NOT NULL, 
	piece_id VARCHAR, 
	PRIMARY KEY (id), 
	FOREIGN KEY(piece_id) REFERENCES pieces (id)
);
INSERT INTO "turns" VALUES(1,'ada','default','2 bars of solo flute in E minor, 3/4, 90 bpm, seed 1','Here is your piece: 0:04 in E minor, 3/4 at 90 bpm, 2 bars for flute. Form: verse. (Piece 329fd37b6cd5, seed 1.)','329fd37b6cd5');
CREATE TABLE versions (
	piece_id VARCHAR NOT NULL, 
	number INTEGER NOT NULL, 
	created DATETIME NOT NULL, 
	midi BLOB NOT NULL, 
	graph JSON NOT NULL, 
	origin JSON NOT NULL, 
	PRIMARY KEY (piece_id, number), 
	FOREIGN KEY(piece_id) REFERENCES pieces (id)
);
INSERT INTO "versions" VALUES('329fd37b6cd5',1,'2027-01-02 11:49:16.623199',X'4D546864000000060001000201E04D54726B0000002200FF51030A2C2B00FF58040302180800FF5902010100FF0605766572736500FF2F004D54726B0000004100FF0305666C75746500C04900B0076E00B00A4000B05B378170904C548170804C0000904B598550804B0000904C598148804C0028904C5E8B20804C0000FF2F00','{"key": {"sharps": 1, "minor": true}, "sections": [{"name": "verse", "letter": "A", "start": 0, "end": 2}], "chords": [{"start": 0, "end": 1440, "chord": {"root": 11, "quality": "", "bass": null}}, {"start": 1440, "end": 2880, "chord": {"root": 4, "quality": "m", "bass": null}}], "roles": ["melody"]}','{"request": {"text": "2 bars of solo flute in E minor, 3/4, 90 bpm, seed 1", "tempo": 90.0, "key": "E minor", "meter": "3/4", "bars": 2, "instruments": ["flute"], "seed": 1}, "seed": 1, "tags": {}, "loop": false}');
CREATE INDEX ix_pieces_owner ON pieces (owner);
CREATE INDEX ix_turns_conversation ON turns (owner, session);
CREATE TRIGGER versions_are_immutable BEFORE UPDATE ON versions BEGIN SELECT RAISE(ABORT, 'a stored version never changes'); END;
COMMIT;
PRAGMA user_version = 1;
