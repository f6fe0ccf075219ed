BEGIN TRANSACTION;
CREATE TABLE generations (
        prefix INTEGER NOT NULL REFERENCES prefixes,
        sample INTEGER NOT NULL,
        text TEXT NOT NULL,
        finished INTEGER NOT NULL,
        token_count INTEGER NOT NULL,
        tokens BLOB,  -- little-endian uint32; kept where the prefix is a bare prompt, so for possible solutions
        UNIQUE (prefix, sample)
    );
INSERT INTO "generations" VALUES(1,0,'This is sound.

This is sound.

I slip here.

The answer is 7.',1,24,X'440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C60000003900000046410000FF0500001E000000C6000000C6000000F8010000AC0B00003A010000D8000000270000001E000000');
INSERT INTO "generations" VALUES(1,1,'This is sound.

This is sound.

This is sound.

The answer is 42.',1,25,X'440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000F8010000AC0B00003A010000D800000024000000220000001E000000');
INSERT INTO "generations" VALUES(1,2,'This is sound.

This is sound.

This is sound.

The answer is 42.',1,25,X'440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000F8010000AC0B00003A010000D800000024000000220000001E000000');
INSERT INTO "generations" VALUES(1,3,'This is sound.

This is sound.

I slip here.

The answer is 7.',1,24,X'440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C60000003900000046410000FF0500001E000000C6000000C6000000F8010000AC0B00003A010000D8000000270000001E000000');
INSERT INTO "generations" VALUES(2,0,'This is sound.

This is sound.

This is sound.

The answer is 42.',1,25,X'440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000F8010000AC0B00003A010000D800000024000000220000001E000000');
INSERT INTO "generations" VALUES(2,1,'I slip here.

This is sound.

This is sound.

The answer is 7.',1,24,X'3900000046410000FF0500001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000F8010000AC0B00003A010000D8000000270000001E000000');
INSERT INTO "generations" VALUES(2,2,'This is sound.

This is sound.

This is sound.

The answer is 42.',1,25,X'440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000F8010000AC0B00003A010000D800000024000000220000001E000000');
INSERT INTO "generations" VALUES(2,3,'This is sound.

This is sound.

This is sound.

The answer is 42.',1,25,X'440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000440500003A0100005B0800001E000000C6000000C6000000F8010000AC0B00003A010000D800000024000000220000001E000000');
INSERT INTO "generations" VALUES(3,0,'I slip here.

This is sound.

The answer is 7.',1,18,NULL);
INSERT INTO "generations" VALUES(3,1,'This is sound.

I slip here.

The answer is 7.',1,18,NULL);
INSERT INTO "generations" VALUES(3,2,'This is sound.

This is sound.

The answer is 42.',1,19,NULL);
INSERT INTO "generations" VALUES(3,3,'This is sound.

This is sound.

The answer is 42.',1,19,NULL);
INSERT INTO "generations" VALUES(4,0,'This is sound.

This is sound.

The answer is 7.',1,18,NULL);
INSERT INTO "generations" VALUES(4,1,'This is sound.

This is sound.

The answer is 7.',1,18,NULL);
INSERT INTO "generations" VALUES(4,2,'This is sound.

This is sound.

The answer is 7.',1,18,NULL);
INSERT INTO "generations" VALUES(4,3,'This is sound.

I slip here.

The answer is 7.',1,18,NULL);
INSERT INTO "generations" VALUES(5,0,'This is sound.

This is sound.

The answer is 42.',1,19,NULL);
INSERT INTO "generations" VALUES(5,1,'This is sound.

This is sound.

The answer is 42.',1,19,NULL);
INSERT INTO "generations" VALUES(5,2,'This is sound.

I slip here.

The answer is 7.',1,18,NULL);
INSERT INTO "generations" VALUES(5,3,'This is sound.

This is sound.

The answer is 42.',1,19,NULL);
INSERT INTO "generations" VALUES(7,0,'The answer is 7.',1,6,NULL);
INSERT INTO "generations" VALUES(7,1,'The answer is 7.',1,6,NULL);
INSERT INTO "generations" VALUES(7,2,'The answer is 7.',1,6,NULL);
INSERT INTO "generations" VALUES(7,3,'The answer is 7.',1,6,NULL);
INSERT INTO "generations" VALUES(6,0,'I slip here.

The answer is 7.',1,12,NULL);
INSERT INTO "generations" VALUES(6,1,'This is sound.

The answer is 42.',1,13,NULL);
INSERT INTO "generations" VALUES(6,2,'This is sound.

The answer is 42.',1,13,NULL);
INSERT INTO "generations" VALUES(6,3,'I slip here.

The answer is 7.',1,12,NULL);
INSERT INTO "generations" VALUES(8,0,'The answer is 42.',1,7,NULL);
INSERT INTO "generations" VALUES(8,1,'The answer is 42.',1,7,NULL);
INSERT INTO "generations" VALUES(8,2,'The answer is 42.',1,7,NULL);
INSERT INTO "generations" VALUES(8,3,'The answer is 42.',1,7,NULL);
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "meta" VALUES('started','"2027-01-02"');
INSERT INTO "meta" VALUES('settings','{"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer": null, "k": 4, "n": 2, "temperature": 0.8, "top_p": 1.0, "top_k": 0, "max_tokens": 1024, "seed": 0, "instruction": "Solve the problem step by step, then end with \"The answer is:\" and the final answer.", "chat_template": true, "separator": null, "max_steps": 16, "rule": "drop"}');
INSERT INTO "meta" VALUES('sampling_seconds','0.044124275000285706');
CREATE TABLE prefixes (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, text TEXT NOT NULL);
INSERT INTO "prefixes" VALUES(1,X'B7113628F7222E4B20377D11DF4BA73C','');
INSERT INTO "prefixes" VALUES(2,X'F3C08F02B20D80EA6CAC5953A46A879C','');
INSERT INTO "prefixes" VALUES(3,X'6BF4E912BFF52C6CFA9EB628E8DA2A1F','One.

');
INSERT INTO "prefixes" VALUES(4,X'99E304514A2F98D738B657CA99118F4F','I slip here.

');
INSERT INTO "prefixes" VALUES(5,X'610332245E767E10ED4C8DAC42BBDBEC','This is sound.

');
INSERT INTO "prefixes" VALUES(6,X'06C61810382E47AEDAFA126818D5F690','This is sound.

This is sound.

');
INSERT INTO "prefixes" VALUES(7,X'FA9A7973903E7E8D0F999689651CE4E3','This is sound.

This is sound.

I slip here.

');
INSERT INTO "prefixes" VALUES(8,X'8979E092DEA6E996A026DAF980ABB1F7','This is sound.

This is sound.

This is sound.

');
CREATE TABLE rollout_verdicts (
        task INTEGER NOT NULL REFERENCES tasks,
        prefix INTEGER NOT NULL REFERENCES prefixes,
        sample INTEGER NOT NULL,
        status TEXT NOT NULL,
        PRIMARY KEY (task, prefix, sample)
    ) WITHOUT ROWID;
INSERT INTO "rollout_verdicts" VALUES(0,1,0,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,1,1,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,1,2,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,1,3,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,5,0,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,5,1,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,5,2,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,5,3,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,6,0,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,6,1,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,6,2,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,6,3,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,7,0,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,7,1,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,7,2,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,7,3,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(0,8,0,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,8,1,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,8,2,'passed');
INSERT INTO "rollout_verdicts" VALUES(0,8,3,'passed');
INSERT INTO "rollout_verdicts" VALUES(1,2,0,'passed');
INSERT INTO "rollout_verdicts" VALUES(1,2,1,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(1,2,2,'passed');
INSERT INTO "rollout_verdicts" VALUES(1,2,3,'passed');
INSERT INTO "rollout_verdicts" VALUES(1,3,0,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(1,3,1,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(1,3,2,'passed');
INSERT INTO "rollout_verdicts" VALUES(1,3,3,'passed');
INSERT INTO "rollout_verdicts" VALUES(1,4,0,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(1,4,1,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(1,4,2,'wrong_answer');
INSERT INTO "rollout_verdicts" VALUES(1,4,3,'wrong_answer');
CREATE TABLE solution_verdicts (
        task INTEGER NOT NULL REFERENCES tasks,
        number INTEGER NOT NULL,
        status TEXT NOT NULL,
        answer TEXT,
        detail TEXT NOT NULL,
        PRIMARY KEY (task, number)
    );
INSERT INTO "solution_verdicts" VALUES(1,0,'passed','42','');
INSERT INTO "solution_verdicts" VALUES(1,1,'wrong_answer','7','expected 42');
INSERT INTO "solution_verdicts" VALUES(0,0,'wrong_answer','7','expected 42');
INSERT INTO "solution_verdicts" VALUES(0,1,'passed','42','');
CREATE TABLE solutions (
        task INTEGER NOT NULL REFERENCES tasks,
        number INTEGER NOT NULL,
        finished INTEGER,        -- null for a given solution whose row does not say
        steps TEXT NOT NULL,     -- JSON: [text, separator] for each step
        prefixes TEXT NOT NULL,  -- JSON: the valued prefix before each step, or null
        PRIMARY KEY (task, number)
    );
INSERT INTO "solutions" VALUES(1,0,NULL,'[["One.", "\n\n"], ["The answer is 42.", ""]]','[2, 3]');
INSERT INTO "solutions" VALUES(1,1,NULL,'[["I slip here.", "\n\n"], ["The answer is 7.", ""]]','[2, 4]');
INSERT INTO "solutions" VALUES(0,0,1,'[["This is sound.", "\n\n"], ["This is sound.", "\n\n"], ["I slip here.", "\n\n"], ["The answer is 7.", ""]]','[1, 5, 6, 7]');
INSERT INTO "solutions" VALUES(0,1,1,'[["This is sound.", "\n\n"], ["This is sound.", "\n\n"], ["This is sound.", "\n\n"], ["The answer is 42.", ""]]','[1, 5, 6, 8]');
CREATE TABLE tasks (
        position INTEGER PRIMARY KEY,  -- in the task source, from 0
        row TEXT NOT NULL,             -- JSON, as read
        done INTEGER NOT NULL DEFAULT 0,
        skipped TEXT                   -- the reason
    );
INSERT INTO "tasks" VALUES(0,'{"problem": "Problem 0?", "answer": "42"}',1,NULL);
INSERT INTO "tasks" VALUES(1,'{"problem": "Problem 1?", "answer": "42", "responses": ["One.\n\nThe answer is 42.", "I slip here.\n\nThe answer is 7."], "note": "kept"}',1,NULL);
COMMIT;
PRAGMA user_version = 1;
