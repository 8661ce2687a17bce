BEGIN TRANSACTION;
CREATE TABLE attempts (
	id VARCHAR NOT NULL, 
	owner VARCHAR NOT NULL, 
	piece_id VARCHAR, 
	number INTEGER, 
	PRIMARY KEY (id)
);
CREATE TABLE descant_format (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "descant_format" VALUES('5');
CREATE TABLE heads (
	piece_id VARCHAR NOT NULL, 
	number INTEGER NOT NULL, 
	PRIMARY KEY (piece_id), 
	FOREIGN KEY(piece_id) REFERENCES pieces (id)
);
INSERT INTO "heads" VALUES('8968583cb709',1);
CREATE TABLE likings (
	id INTEGER NOT NULL, 
	owner VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	"key" VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	weight FLOAT NOT NULL, 
	tags JSON, attributes JSON, 
	PRIMARY KEY (id)
);
INSERT INTO "likings" VALUES(1,'ada','artist','nina simone','Nina Simone',1.0,'null',NULL);
INSERT INTO "likings" VALUES(2,'ada','instrument','cello','cello',1.0,'null',NULL);
INSERT INTO "likings" VALUES(3,'ada','piece','8968583cb709','8968583cb709',1.0,'{"calm": 0.5, "sad": 0.5, "classical": 1.0}',NULL);
INSERT INTO "likings" VALUES(4,'ada','profile','blues listeners','blues listeners',1.0,'null',NULL);
INSERT INTO "likings" VALUES(5,'ada','tag','country','country',-1.0,'null',NULL);
CREATE TABLE networks (
	owner VARCHAR NOT NULL, 
	digest VARCHAR NOT NULL, 
	PRIMARY KEY (owner, digest)
);
CREATE TABLE pieces (
	id VARCHAR NOT NULL, 
	owner VARCHAR NOT NULL, title VARCHAR, mixer JSON, opened DATETIME, 
	PRIMARY KEY (id)
);
INSERT INTO "pieces" VALUES('8968583cb709','ada',NULL,NULL,NULL);
CREATE TABLE plays (
	owner VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	"key" VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	total INTEGER NOT NULL, 
	fingerprints BLOB NOT NULL, 
	PRIMARY KEY (owner, kind, "key")
);
INSERT INTO "plays" VALUES('ada','artist','nas','Nas',2,X'01000000000000000200000000000000');
CREATE TABLE sharers (
	owner VARCHAR NOT NULL, 
	PRIMARY KEY (owner)
);
INSERT INTO "sharers" VALUES('ada');
CREATE TABLE turns (
	id INTEGER NOT NULL, 
	owner VARCHAR NOT NULL, 
	session VARCHAR NOT NULL, 
	message TEXT NOT NULL, 
	reply TEXT NOT NULL, 
	piece_id VARCHAR, 
	pieces JSON, is_withheld BOOLEAN DEFAULT 0 NOT NULL, tool_calls JSON, outcome VARCHAR, unmet JSON, question JSON, focus JSON, 
	PRIMARY KEY (id), 
	FOREIGN KEY(piece_id) REFERENCES pieces (id)
);
INSERT INTO "turns" VALUES(1,'ada','default','2 bars of solo flute in E minor','Here is your piece.','8968583cb709','["8968583cb709"]',0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "turns" VALUES(2,'ada','other','play bar 2','Playing bar 2.',NULL,'[]',0,'[]',NULL,'[]','null','{"bars": "2"}');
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
INSERT INTO "versions" VALUES('8968583cb709',1,'2027-01-02 16:13:24.213067',X'4D546864000000060001000201E04D54726B0000002200FF51030A2C2B00FF58040302180800FF5902010100FF0605766572736500FF2F004D54726B0000003800FF0305666C75746500C04900B0076E00B00A4000B05B378360904756836080470000904758836080470000904C5B8B20804C0000FF2F00','{"key": {"sharps": 1, "minor": true}, "sections": [{"name": "verse", "letter": "A", "start": 0, "end": 2}], "chords": [{"start": 0, "end": 1440, "chord": {"root": 11, "quality": "", "bass": null}}, {"start": 1440, "end": 2880, "chord": {"root": 4, "quality": "m", "bass": null}}], "roles": ["melody"]}','{"request": {"tempo": 90.0, "key": "E minor", "meter": "3/4", "bars": 2, "instruments": ["flute"], "seed": 1}, "seed": 1, "tags": {"classical": 1.0}, "loop": false, "reasons": [], "taste": {"shaded": false, "tags": [], "with": [], "without": []}}');
INSERT INTO "versions" VALUES('8968583cb709',2,'2027-01-02 16:13:24.293703',X'4D546864000000060001000201E04D54726B0000002200FF5902030100FF51030A2C2B00FF58040302180800FF0605766572736500FF2F004D54726B0000003800FF0305666C75746500C04900B0076E00B00A4000B05B378360904956836080490000904958836080490000904E5B8B20804E0000FF2F00','{"key": {"sharps": 3, "minor": true}, "sections": [{"name": "verse", "letter": "A", "start": 0, "end": 2}], "chords": [{"start": 0, "end": 1440, "chord": {"root": 1, "quality": "", "bass": null}}, {"start": 1440, "end": 2880, "chord": {"root": 6, "quality": "m", "bass": null}}], "roles": ["melody"]}','{"request": {"tempo": 90.0, "key": "E minor", "meter": "3/4", "bars": 2, "instruments": ["flute"], "seed": 1}, "seed": 1, "tags": {"classical": 1.0}, "loop": false, "reasons": [], "taste": {"shaded": false, "tags": [], "with": [], "without": []}, "edit": {"done": ["put the whole piece in F# minor"], "seed": 107855}, "parent": 1}');
CREATE INDEX ix_pieces_owner ON pieces (owner);
CREATE UNIQUE INDEX ix_likings_thing ON likings (owner, kind, "key");
CREATE INDEX ix_turns_conversation ON turns (owner, session);
CREATE TRIGGER versions_are_immutable BEFORE UPDATE ON versions BEGIN SELECT RAISE(ABORT, 'a stored version never changes'); END;
CREATE INDEX ix_networks_digest ON networks (digest);
COMMIT;
PRAGMA user_version = 5;
