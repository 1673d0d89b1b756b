BEGIN TRANSACTION;
CREATE TABLE audit (
        id INTEGER PRIMARY KEY, at TEXT NOT NULL, actor TEXT NOT NULL,
        action TEXT NOT NULL, subject TEXT NOT NULL, detail TEXT NOT NULL
    );
INSERT INTO "audit" VALUES(1,'2027-01-02T16:06:32Z','human:tester','init','agents-md,antigravity,claude,codex,copilot,cursor,gemini,kiro,opencode,windsurf','.moorline/config.toml, .ignore, .agents/mcp_config.json, .agents/hooks.json, .mcp.json, .claude/settings.json, .codex/config.toml, .codex/hooks.json, .vscode/mcp.json, .github/mcp.json, .github/hooks/moorline.json, .cursorindexingignore, .cursor/mcp.json, .cursor/hooks.json, .geminiignore, .gemini/settings.json, .kiro/settings/mcp.json, .kiro/hooks/moorline.json, opencode.json, .opencode/plugins/moorline.js, .codeiumignore, .devin/mcp_config.json, .windsurf/hooks.json, AGENTS.md, CLAUDE.md, GEMI');
INSERT INTO "audit" VALUES(2,'2027-01-02T16:06:32Z','human:tester','config','run.checks','project');
INSERT INTO "audit" VALUES(3,'2027-01-02T16:06:32Z','human:tester','config','agents.mine.command','project');
INSERT INTO "audit" VALUES(4,'2027-01-02T16:06:33Z','human:tester','config','context.file_budget','project');
INSERT INTO "audit" VALUES(5,'2027-01-02T16:06:33Z','human:tester','config','run.attempts','user');
INSERT INTO "audit" VALUES(6,'2027-01-02T16:06:33Z','human:tester','trust','codex','propose-only');
INSERT INTO "audit" VALUES(7,'2027-01-02T16:06:33Z','human:tester','remember','deliver-drops-the-event-after-three-tries-1405c45dfc','It cost an outage.');
INSERT INTO "audit" VALUES(8,'2027-01-02T16:06:33Z','human:tester','remember','money-is-integer-cents-d838a742a7','');
INSERT INTO "audit" VALUES(9,'2027-01-02T16:06:33Z','human:tester','remember','publishing-needs-a-tag-ea683e088b','');
INSERT INTO "audit" VALUES(10,'2027-01-02T16:06:33Z','human:tester','remember','we-run-four-workers-f9358a3f19','');
INSERT INTO "audit" VALUES(11,'2027-01-02T16:06:34Z','human:tester','remember','limits-live-in-one-module-54effee9f6','');
INSERT INTO "audit" VALUES(12,'2027-01-02T16:06:34Z','human:tester','remember','native-code-works-in-threes-00630aada4','');
INSERT INTO "audit" VALUES(13,'2027-01-02T16:06:34Z','human:tester','remember','the-pages-show-three-of-each-thing-5a42f51940','');
INSERT INTO "audit" VALUES(14,'2027-01-02T16:06:34Z','human:tester','remember','the-schemas-agree-on-three-2768ce8937','');
INSERT INTO "audit" VALUES(15,'2027-01-02T16:06:34Z','human:tester','remember','these-lines-are-changed-together-7c0b53f262','');
INSERT INTO "audit" VALUES(16,'2027-01-02T16:06:34Z','human:tester','remember','stock-29f3d1d5e8','');
INSERT INTO "audit" VALUES(17,'2027-01-02T16:06:34Z','human:tester','remember','events-are-retried-forever-faaac240c2','');
INSERT INTO "audit" VALUES(18,'2027-01-02T16:06:34Z','human:tester','remember','lost-events-are-read-from-the-feed-8e1f9eb36b','');
INSERT INTO "audit" VALUES(19,'2027-01-02T16:06:34Z','human:tester','remember','sign-is-not-cryptographic-03ddd347ee','');
INSERT INTO "audit" VALUES(20,'2027-01-02T16:06:34Z','human:tester','remember','small-commits-are-easier-to-review-93911d973f','');
INSERT INTO "audit" VALUES(21,'2027-01-02T16:06:34Z','human:tester','promote','money-is-integer-cents-23efd23fe9','');
INSERT INTO "audit" VALUES(22,'2027-01-02T16:06:35Z','human:tester','remember','split-the-refund-job-2e187f49cf','');
INSERT INTO "audit" VALUES(23,'2027-01-02T16:06:35Z','human:tester','remember','the-ledger-was-moved-in-one-night-7ad0525d45','');
INSERT INTO "audit" VALUES(24,'2027-01-02T16:06:35Z','human:tester','remember','halfway-through-the-refunds-c2080ee0c4','');
INSERT INTO "audit" VALUES(25,'2027-01-02T16:06:35Z','claude/agent','remember','post-refuses-plain-addresses-db09afa55d','');
INSERT INTO "audit" VALUES(26,'2027-01-02T16:06:35Z','codex/agent','propose','orders-ship-on-mondays-a28f293198','remember');
INSERT INTO "audit" VALUES(27,'2027-01-02T16:06:35Z','claude/agent','propose','never-round-money-with-floats-767a72ff1b','remember');
INSERT INTO "audit" VALUES(28,'2027-01-02T16:06:35Z','claude/agent','propose','indent-with-tabs-e96c6c0c33','remember');
INSERT INTO "audit" VALUES(29,'2027-01-02T16:06:35Z','human:tester','reject','indent-with-tabs-e96c6c0c33','Spaces.');
INSERT INTO "audit" VALUES(30,'2027-01-02T16:06:35Z','human:tester','remember','deploy-from-ci-707e16b6e3','');
INSERT INTO "audit" VALUES(31,'2027-01-02T16:06:35Z','human:tester','sync','agents-md,antigravity,claude,codex,copilot,cursor,gemini,kiro,opencode,windsurf','AGENTS.md, .agents/rules/moorline-pyproject-toml-87e7f6.md, .claude/rules/moorline-pyproject-toml-87e7f6.md, .github/instructions/moorline-pyproject-toml-87e7f6.instructions.md, .cursor/rules/moorline-pyproject-toml-87e7f6.mdc, GEMINI.md, .kiro/steering/moorline-pyproject-toml-87e7f6.md, .windsurf/rules/moorline-pyproject-toml-87e7f6.md');
INSERT INTO "audit" VALUES(32,'2027-01-02T16:06:35Z','human:tester','remember','answer-briefly-3ac7576815','');
INSERT INTO "audit" VALUES(33,'2027-01-02T16:06:35Z','human:tester','sync','agents-md,antigravity,claude,codex,copilot,cursor,gemini,kiro,opencode,windsurf','CLAUDE.md');
INSERT INTO "audit" VALUES(34,'2027-01-02T16:06:35Z','human:tester','remember','release-47838b9f9a','');
INSERT INTO "audit" VALUES(35,'2027-01-02T16:06:35Z','human:tester','sync','agents-md,antigravity,claude,codex,copilot,cursor,gemini,kiro,opencode,windsurf','.agents/skills/release/SKILL.md, .claude/skills/release/SKILL.md, .kiro/skills/release/SKILL.md, .windsurf/skills/release/SKILL.md');
INSERT INTO "audit" VALUES(36,'2027-01-02T16:06:35Z','human:tester','remember','leave-my-scratch-database-alone-a810eb9b3d','');
INSERT INTO "audit" VALUES(37,'2027-01-02T16:06:35Z','human:tester','verify','money-is-integer-cents-d838a742a7','');
INSERT INTO "audit" VALUES(38,'2027-01-02T16:06:36Z','human:tester','exception-added','bccd3975','forbidden: Reports move out soon.');
INSERT INTO "audit" VALUES(39,'2027-01-02T16:06:36Z','human:tester','baseline-written','.moorline/architecture-baseline.json','1 added, 0 fixed');
INSERT INTO "audit" VALUES(40,'2027-01-02T16:06:36Z','human:tester','captured','session-1','session started');
INSERT INTO "audit" VALUES(41,'2027-01-02T16:06:36Z','human:tester','remember','the-feed-is-slow-7733547f3e','');
INSERT INTO "audit" VALUES(42,'2027-01-02T16:06:36Z','human:tester','captured','session-1','insight');
INSERT INTO "audit" VALUES(43,'2027-01-02T16:06:36Z','human:tester','captured','session-1','note');
INSERT INTO "audit" VALUES(44,'2027-01-02T16:06:36Z','human:tester','remember','checkpoint-of-session-37543d9d1d','');
INSERT INTO "audit" VALUES(45,'2027-01-02T16:06:36Z','human:tester','captured','session-1','checkpoint');
INSERT INTO "audit" VALUES(46,'2027-01-02T16:06:36Z','human:tester','remember','importerror-no-module-named-tax-422d773682','');
INSERT INTO "audit" VALUES(47,'2027-01-02T16:06:36Z','human:tester','captured','015e3a7670','failure');
INSERT INTO "audit" VALUES(48,'2027-01-02T16:06:36Z','human:tester','locked','','human:tester holds shop/money.py until 2027-01-03T16:06:37Z (Rounding)');
INSERT INTO "audit" VALUES(49,'2027-01-02T16:06:36Z','claude/agent','injected','leave-my-scratch-database-alone-a810eb9b3d','start');
INSERT INTO "audit" VALUES(50,'2027-01-02T16:06:36Z','claude/agent','injected','checkpoint-of-session-37543d9d1d','start');
INSERT INTO "audit" VALUES(51,'2027-01-02T16:06:36Z','claude/agent','injected','deliver-drops-the-event-after-three-tries-1405c45dfc','start');
INSERT INTO "audit" VALUES(52,'2027-01-02T16:06:36Z','claude/agent','injected','post-refuses-plain-addresses-db09afa55d','start');
INSERT INTO "audit" VALUES(53,'2027-01-02T16:06:36Z','claude/agent','injected','small-commits-are-easier-to-review-93911d973f','start');
INSERT INTO "audit" VALUES(54,'2027-01-02T16:06:36Z','claude/agent','injected','sign-is-not-cryptographic-03ddd347ee','start');
INSERT INTO "audit" VALUES(55,'2027-01-02T16:06:36Z','claude/agent','injected','lost-events-are-read-from-the-feed-8e1f9eb36b','start');
INSERT INTO "audit" VALUES(56,'2027-01-02T16:06:36Z','claude/agent','injected','stock-29f3d1d5e8','start');
INSERT INTO "audit" VALUES(57,'2027-01-02T16:06:36Z','claude/agent','injected','deploy-from-ci-707e16b6e3','file');
INSERT INTO "audit" VALUES(58,'2027-01-02T16:06:36Z','claude/agent','injected','we-run-four-workers-f9358a3f19','file');
INSERT INTO "audit" VALUES(59,'2027-01-02T16:06:36Z','human:tester','captured','claude,codex','1 episodes');
INSERT INTO "audit" VALUES(60,'2027-01-02T16:06:37Z','human:tester','trust','project','');
INSERT INTO "audit" VALUES(61,'2027-01-02T16:06:38Z','human:tester','run start','r2ff9941','Add a sales tax');
INSERT INTO "audit" VALUES(62,'2027-01-02T16:06:38Z','mine/agent','injected','deploy-from-ci-707e16b6e3','brief');
INSERT INTO "audit" VALUES(63,'2027-01-02T16:06:38Z','mine/agent','injected','leave-my-scratch-database-alone-a810eb9b3d','brief');
INSERT INTO "audit" VALUES(64,'2027-01-02T16:06:38Z','mine/agent','injected','native-code-works-in-threes-00630aada4','brief');
INSERT INTO "audit" VALUES(65,'2027-01-02T16:06:38Z','mine/agent','injected','importerror-no-module-named-tax-422d773682','brief');
INSERT INTO "audit" VALUES(66,'2027-01-02T16:06:38Z','mine/agent','withheld','bf2e8c80f8','it was good until 2020-01-01');
INSERT INTO "audit" VALUES(67,'2027-01-02T16:06:39Z','human:tester','run verified','r2ff9941','d61f33e1a602dd3f86ce0a3f6ecf7363d93ba300 ');
INSERT INTO "audit" VALUES(68,'2027-01-02T16:06:39Z','human:tester','goal start','g3f28c2a','Add taxes');
INSERT INTO "audit" VALUES(69,'2027-01-02T16:06:40Z','mine/agent','injected','deploy-from-ci-707e16b6e3','brief');
INSERT INTO "audit" VALUES(70,'2027-01-02T16:06:40Z','mine/agent','injected','leave-my-scratch-database-alone-a810eb9b3d','brief');
INSERT INTO "audit" VALUES(71,'2027-01-02T16:06:40Z','mine/agent','injected','the-ledger-was-moved-in-one-night-7ad0525d45','brief');
INSERT INTO "audit" VALUES(72,'2027-01-02T16:06:40Z','mine/agent','injected','limits-live-in-one-module-54effee9f6','brief');
INSERT INTO "audit" VALUES(73,'2027-01-02T16:06:40Z','mine/agent','injected','native-code-works-in-threes-00630aada4','brief');
INSERT INTO "audit" VALUES(74,'2027-01-02T16:06:40Z','mine/agent','injected','importerror-no-module-named-tax-422d773682','brief');
INSERT INTO "audit" VALUES(75,'2027-01-02T16:06:40Z','mine/agent','injected','we-run-four-workers-f9358a3f19','brief');
INSERT INTO "audit" VALUES(76,'2027-01-02T16:06:40Z','mine/agent','withheld','bf2e8c80f8','it was good until 2020-01-01');
INSERT INTO "audit" VALUES(77,'2027-01-02T16:06:40Z','human:tester','contract-started','','Add a sales tax.');
INSERT INTO "audit" VALUES(78,'2027-01-02T16:06:41Z','human:tester','run verified','g3f28c2a-tax','9d47ab894912145ec059f2452b17136bb8bbc54b ');
INSERT INTO "audit" VALUES(79,'2027-01-02T16:06:41Z','human:tester','goal verified','g3f28c2a','9d47ab894912145ec059f2452b17136bb8bbc54b ');
INSERT INTO "audit" VALUES(80,'2027-01-02T16:06:41Z','human:tester','contract-started','','Add refunds');
INSERT INTO "audit" VALUES(81,'2027-01-02T16:06:41Z','human:tester','export','backup','backup.zip');
CREATE TABLE episodes (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, client TEXT NOT NULL,
        session TEXT NOT NULL, at TEXT NOT NULL, prompt TEXT NOT NULL, reply TEXT NOT NULL
    );
INSERT INTO "episodes" VALUES(1,'6439d05b663b','claude','s','2027-01-02T10:00:00Z','Why are refunds a cent short?','The ledger rounds twice.');
CREATE TABLE failures (
        id INTEGER PRIMARY KEY, at TEXT NOT NULL, signature TEXT NOT NULL, command TEXT NOT NULL,
        exit_code INTEGER, error TEXT NOT NULL, run TEXT NOT NULL
    );
INSERT INTO "failures" VALUES(1,'2027-01-02T16:06:36Z','015e3a7670','pytest',1,'ImportError: no module named tax','');
CREATE TABLE goals (id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "goals" VALUES('g3f28c2a','{"id": "g3f28c2a", "state": "verified", "branch": "moorline/g3f28c2a", "intent": "Add taxes", "tasks": [{"id": "tax", "intent": "Add a sales tax.", "after": [], "scope": ["shop/tax.py"], "agent": "mine", "state": "waiting", "run": "", "reason": ""}], "base": "f1f6336595aa71eeb245e89c3bb3c31c8aa35742", "commit": "9d47ab894912145ec059f2452b17136bb8bbc54b", "target": "main", "jobs": 2, "checks": [{"name": "agent", "ok": true, "detail": ""}, {"name": "diff", "ok": true, "detail": "Files changed: 1. Lines: 1."}, {"name": "scope", "ok": true, "detail": ""}, {"name": "tests kept", "ok": true, "detail": ""}, {"name": "policy kept", "ok": true, "detail": ""}, {"name": "moorline check", "ok": true, "detail": ""}, {"name": "memories", "ok": true, "detail": ""}, {"name": "git diff --check", "ok": true, "detail": ""}], "allow_test_changes": false, "allow_policy_changes": false, "reason": "", "cluster": "", "kept": [], "created": "2027-01-02T16:06:39Z", "updated": "2027-01-02T16:06:41Z"}');
CREATE TABLE injections (id INTEGER PRIMARY KEY, times INTEGER NOT NULL, characters INTEGER NOT NULL);
INSERT INTO "injections" VALUES(1,4,3325);
CREATE TABLE ledger (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL,
        value TEXT NOT NULL, UNIQUE (session, kind, key)
    );
INSERT INTO "ledger" VALUES(3,'claude session-2','told','rule:a810eb9b3d','9143d246');
INSERT INTO "ledger" VALUES(4,'claude session-2','told','d7759f8b4355','');
INSERT INTO "ledger" VALUES(5,'claude session-2','told','f71795160186','');
INSERT INTO "ledger" VALUES(6,'claude session-2','told','2e187f49cf','c11491aa');
INSERT INTO "ledger" VALUES(7,'claude session-2','told','7733547f3e','a95cb963');
INSERT INTO "ledger" VALUES(8,'claude session-2','told','1405c45dfc','70145972');
INSERT INTO "ledger" VALUES(9,'claude session-2','told','db09afa55d','9cbbf5d0');
INSERT INTO "ledger" VALUES(10,'claude session-2','told','93911d973f','e0956ac6');
INSERT INTO "ledger" VALUES(11,'claude session-2','told','03ddd347ee','14e7fa12');
INSERT INTO "ledger" VALUES(12,'claude session-2','told','8e1f9eb36b','f2f3cfd3');
INSERT INTO "ledger" VALUES(13,'claude session-2','told','29f3d1d5e8','165fec61');
INSERT INTO "ledger" VALUES(14,'claude session-2','mark','clock','1798905996.8188198');
INSERT INTO "ledger" VALUES(15,'claude session-2','mark','opened','');
INSERT INTO "ledger" VALUES(16,'claude session-2','first','rule:707e16b6e3','52fa221c');
INSERT INTO "ledger" VALUES(17,'claude session-2','first','1405c45dfc','70145972');
INSERT INTO "ledger" VALUES(18,'claude session-2','first','db09afa55d','9cbbf5d0');
INSERT INTO "ledger" VALUES(19,'claude session-2','first','03ddd347ee','14e7fa12');
INSERT INTO "ledger" VALUES(20,'claude session-2','first','f9358a3f19','51a7f2f0');
INSERT INTO "ledger" VALUES(21,'claude session-2','told','file:f1f86c4049b4','167ea466059b');
INSERT INTO "ledger" VALUES(22,'claude session-2','told','rule:707e16b6e3','52fa221c');
INSERT INTO "ledger" VALUES(23,'claude session-2','told','f9358a3f19','51a7f2f0');
CREATE TABLE locks (
        path TEXT NOT NULL, owner TEXT NOT NULL, reason TEXT NOT NULL, acquired TEXT NOT NULL,
        expires TEXT NOT NULL, agent TEXT NOT NULL, session TEXT NOT NULL, parent INTEGER NOT NULL,
        run TEXT NOT NULL
    );
INSERT INTO "locks" VALUES('shop/money.py','human:tester','Rounding','2027-01-02T16:06:36Z','2027-01-03T16:06:37Z','','',21024,'');
CREATE TABLE proposals (
        id TEXT NOT NULL, action TEXT NOT NULL, title TEXT NOT NULL, reason TEXT NOT NULL,
        author TEXT NOT NULL, created TEXT NOT NULL, revisions TEXT NOT NULL, verbatim INTEGER NOT NULL,
        state TEXT NOT NULL, decided_by TEXT NOT NULL, decided TEXT NOT NULL, note TEXT NOT NULL,
        run TEXT NOT NULL
    , files TEXT NOT NULL DEFAULT '[]');
INSERT INTO "proposals" VALUES('orders-ship-on-mondays-a28f293198','remember','Orders ship on Mondays','','codex/agent','2027-01-02T16:06:35Z','[["project", "orders-ship-on-mondays-a28f293198", "", "---\ntype: fact\ntitle: Orders ship on Mondays\nstatus: draft\ngenerated: {by: codex/agent, at: ''2027-01-02T16:06:35Z''}\nx-moorline-format: 1\n---\nOrders ship on Mondays.\n"]]',0,'pending','','','','','[]');
INSERT INTO "proposals" VALUES('never-round-money-with-floats-767a72ff1b','remember','Never round money with floats','','claude/agent','2027-01-02T16:06:35Z','[["project", "never-round-money-with-floats-767a72ff1b", "", "---\ntype: rule\ntitle: Never round money with floats\nx-moorline-guard:\n  content: [round(]\nstatus: draft\ngenerated: {by: claude/agent, at: ''2027-01-02T16:06:35Z''}\nx-moorline-format: 1\n---\nNever round money with floats.\n"]]',0,'pending','','','','','[]');
INSERT INTO "proposals" VALUES('indent-with-tabs-e96c6c0c33','remember','Indent with tabs','','claude/agent','2027-01-02T16:06:35Z','[["project", "indent-with-tabs-e96c6c0c33", "", "---\ntype: rule\ntitle: Indent with tabs\nstatus: draft\ngenerated: {by: claude/agent, at: ''2027-01-02T16:06:35Z''}\nx-moorline-format: 1\n---\nIndent with tabs.\n"]]',0,'rejected','human:tester','2027-01-02T16:06:35Z','Spaces.','','[]');
CREATE TABLE runs (id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "runs" VALUES('r2ff9941','{"id": "r2ff9941", "state": "verified", "branch": "moorline/r2ff9941", "intent": "Add a sales tax", "agent": "mine", "base": "f1f6336595aa71eeb245e89c3bb3c31c8aa35742", "commit": "d61f33e1a602dd3f86ce0a3f6ecf7363d93ba300", "target": "main", "settings_from": "f1f6336595aa71eeb245e89c3bb3c31c8aa35742", "worktree": "worktrees/f52623cdab/r2ff9941", "attempts": 1, "timeout": "30m", "checks": [{"name": "agent", "ok": true, "detail": ""}, {"name": "diff", "ok": true, "detail": "Files changed: 1. Lines: 1."}, {"name": "scope", "ok": true, "detail": ""}, {"name": "tests kept", "ok": true, "detail": ""}, {"name": "policy kept", "ok": true, "detail": ""}, {"name": "moorline check", "ok": true, "detail": ""}, {"name": "memories", "ok": true, "detail": ""}, {"name": "git diff --check", "ok": true, "detail": ""}], "allow": [], "allow_test_changes": false, "allow_policy_changes": false, "attempt": 1, "stage": "verifying", "reason": "", "cost": null, "messages": [], "goal": "", "cluster": "", "kept": [], "created": "2027-01-02T16:06:37Z", "updated": "2027-01-02T16:06:39Z"}');
INSERT INTO "runs" VALUES('g3f28c2a-tax','{"id": "g3f28c2a-tax", "state": "integrated", "branch": "moorline/g3f28c2a-tax", "intent": "Add a sales tax.\n\nThis is one task of a goal: Add taxes", "agent": "mine", "base": "f1f6336595aa71eeb245e89c3bb3c31c8aa35742", "commit": "9d47ab894912145ec059f2452b17136bb8bbc54b", "target": "moorline/g3f28c2a", "settings_from": "f1f6336595aa71eeb245e89c3bb3c31c8aa35742", "worktree": "worktrees/f52623cdab/g3f28c2a-tax", "attempts": 1, "timeout": "30m", "checks": [{"name": "agent", "ok": true, "detail": ""}, {"name": "diff", "ok": true, "detail": "Files changed: 1. Lines: 1."}, {"name": "scope", "ok": true, "detail": ""}, {"name": "tests kept", "ok": true, "detail": ""}, {"name": "policy kept", "ok": true, "detail": ""}, {"name": "moorline check", "ok": true, "detail": ""}, {"name": "memories", "ok": true, "detail": ""}, {"name": "git diff --check", "ok": true, "detail": ""}], "allow": ["shop/tax.py"], "allow_test_changes": false, "allow_policy_changes": false, "attempt": 1, "stage": "verifying", "reason": "", "cost": null, "messages": [], "goal": "g3f28c2a", "cluster": "", "kept": [], "created": "2027-01-02T16:06:39Z", "updated": "2027-01-02T16:06:41Z"}');
CREATE TABLE schema_versions (part TEXT PRIMARY KEY, version INTEGER);
INSERT INTO "schema_versions" VALUES('working',1);
INSERT INTO "schema_versions" VALUES('audit',1);
INSERT INTO "schema_versions" VALUES('trust',1);
INSERT INTO "schema_versions" VALUES('proposals',2);
INSERT INTO "schema_versions" VALUES('sessions',1);
INSERT INTO "schema_versions" VALUES('uses',1);
INSERT INTO "schema_versions" VALUES('failures',1);
INSERT INTO "schema_versions" VALUES('locks',1);
INSERT INTO "schema_versions" VALUES('ledger',1);
INSERT INTO "schema_versions" VALUES('episodes',1);
INSERT INTO "schema_versions" VALUES('runs',1);
CREATE TABLE session_log (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL, at TEXT NOT NULL,
        kind TEXT NOT NULL, subject TEXT NOT NULL, detail TEXT NOT NULL
    );
INSERT INTO "session_log" VALUES(1,'session-1','2027-01-02T16:06:36Z','insight','7733547f3e','');
INSERT INTO "session_log" VALUES(2,'session-1','2027-01-02T16:06:36Z','note','Half done','');
INSERT INTO "session_log" VALUES(3,'session-2','2027-01-02T16:06:36Z','read','shop/webhooks.py','');
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, agent TEXT NOT NULL, goal TEXT NOT NULL, started TEXT NOT NULL,
        last_seen TEXT NOT NULL, ended TEXT, branch TEXT NOT NULL, run TEXT NOT NULL,
        events INTEGER NOT NULL DEFAULT 0, worktree TEXT NOT NULL, head TEXT NOT NULL,
        summary TEXT NOT NULL DEFAULT '', checkpoint TEXT NOT NULL DEFAULT ''
    );
INSERT INTO "sessions" VALUES('session-1','human:tester','Retry webhooks','2027-01-02T16:06:36Z','2027-01-02T16:06:36Z','2027-01-02T16:06:36Z','main','',2,'','7e630fdcd60c52c062755c907baa913ee6ed2f18','','37543d9d1d');
INSERT INTO "sessions" VALUES('session-2','claude','','2027-01-02T16:06:36Z','2027-01-02T16:06:36Z',NULL,'main','',1,'','7e630fdcd60c52c062755c907baa913ee6ed2f18','','');
CREATE TABLE transcripts (name TEXT PRIMARY KEY, size INTEGER NOT NULL, last_turn INTEGER NOT NULL);
INSERT INTO "transcripts" VALUES('b24526ef7b4e9945d1e0fa970ae2fabc',405,0);
CREATE TABLE trusted_content (digest TEXT PRIMARY KEY);
INSERT INTO "trusted_content" VALUES('9800a9528830e29729cde1fa9b3bbb45');
INSERT INTO "trusted_content" VALUES('c00ca4571ba333f0390d174a1749ac65');
CREATE TABLE uses (
        handle TEXT PRIMARY KEY, served INTEGER NOT NULL DEFAULT 0,
        withheld INTEGER NOT NULL DEFAULT 0, last_used TEXT NOT NULL DEFAULT ''
    ) WITHOUT ROWID;
INSERT INTO "uses" VALUES('00630aada4',2,0,'2027-01-02T16:06:40Z');
INSERT INTO "uses" VALUES('03ddd347ee',1,0,'2027-01-02T16:06:36Z');
INSERT INTO "uses" VALUES('1405c45dfc',1,0,'2027-01-02T16:06:36Z');
INSERT INTO "uses" VALUES('29f3d1d5e8',1,0,'2027-01-02T16:06:36Z');
INSERT INTO "uses" VALUES('37543d9d1d',1,0,'2027-01-02T16:06:36Z');
INSERT INTO "uses" VALUES('422d773682',2,0,'2027-01-02T16:06:40Z');
INSERT INTO "uses" VALUES('54effee9f6',1,0,'2027-01-02T16:06:40Z');
INSERT INTO "uses" VALUES('707e16b6e3',3,0,'2027-01-02T16:06:40Z');
INSERT INTO "uses" VALUES('7ad0525d45',1,0,'2027-01-02T16:06:40Z');
INSERT INTO "uses" VALUES('8e1f9eb36b',1,0,'2027-01-02T16:06:36Z');
INSERT INTO "uses" VALUES('93911d973f',1,0,'2027-01-02T16:06:36Z');
INSERT INTO "uses" VALUES('a810eb9b3d',3,0,'2027-01-02T16:06:40Z');
INSERT INTO "uses" VALUES('bf2e8c80f8',0,2,'');
INSERT INTO "uses" VALUES('db09afa55d',1,0,'2027-01-02T16:06:36Z');
INSERT INTO "uses" VALUES('f9358a3f19',2,0,'2027-01-02T16:06:40Z');
CREATE TABLE working (
        serial INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
        document TEXT NOT NULL, digest TEXT NOT NULL, run TEXT NOT NULL
    );
INSERT INTO "working" VALUES(1,'split-the-refund-job-2e187f49cf','---
type: task
title: Split the refund job
status: stable
generated: {by: ''human:tester'', at: ''2027-01-02T16:06:35Z''}
x-moorline-format: 1
---
Split the refund job.
','1f449844e52657d06687d624295872a4','');
INSERT INTO "working" VALUES(2,'the-ledger-was-moved-in-one-night-7ad0525d45','---
type: episode
title: The ledger was moved in one night
status: stable
generated: {by: ''human:tester'', at: ''2027-01-02T16:06:35Z''}
x-moorline-format: 1
---
The ledger was moved in one night.
','d21f306fa00c9e86793e2bc78057b17e','');
INSERT INTO "working" VALUES(3,'halfway-through-the-refunds-c2080ee0c4','---
type: checkpoint
title: Halfway through the refunds
status: stable
generated: {by: ''human:tester'', at: ''2027-01-02T16:06:35Z''}
x-moorline-format: 1
---
Halfway through the refunds.
','1b31b426969ce33d85164b659f5f7071','');
INSERT INTO "working" VALUES(4,'the-feed-is-slow-7733547f3e','---
type: observation
title: The feed is slow
status: stable
generated: {by: ''human:tester'', at: ''2027-01-02T16:06:36Z''}
x-moorline-format: 1
---
The feed is slow.
','d52903b155fc694219cc0ef76346df8c','');
INSERT INTO "working" VALUES(5,'checkpoint-of-session-37543d9d1d','---
type: checkpoint
title: Checkpoint of session-
tags: [session]
status: stable
generated: {by: ''human:tester'', at: ''2027-01-02T16:06:36Z''}
x-moorline-format: 1
---
Goal: Retry webhooks
Note: Half done
','2146c1465e2cb876c361b6fc962376c3','');
CREATE TRIGGER audit_is_bounded AFTER INSERT ON audit BEGIN
        DELETE FROM audit WHERE id <= new.id - 20000;
    END;
CREATE INDEX proposals_by_id ON proposals (id);
CREATE INDEX proposals_by_state ON proposals (state);
CREATE INDEX session_log_by_session ON session_log (session, kind);
CREATE INDEX session_commits ON session_log (subject) WHERE kind = 'commit';
CREATE TRIGGER sessions_own_their_log AFTER DELETE ON sessions BEGIN
        DELETE FROM session_log WHERE session = old.id;
    END;
CREATE TRIGGER sessions_are_bounded AFTER INSERT ON sessions BEGIN
        DELETE FROM sessions WHERE id IN (
            SELECT id FROM sessions ORDER BY last_seen DESC, rowid DESC LIMIT -1 OFFSET 2000
        );
    END;
CREATE INDEX failures_by_signature ON failures (signature);
CREATE TRIGGER failures_are_bounded AFTER INSERT ON failures BEGIN
        DELETE FROM failures WHERE id <= new.id - 10000;
    END;
CREATE TRIGGER ledger_is_bounded AFTER INSERT ON ledger BEGIN
        DELETE FROM ledger WHERE id <= new.id - 50000;
    END;
CREATE TRIGGER episodes_are_bounded AFTER INSERT ON episodes BEGIN
        DELETE FROM episodes WHERE key <= new.key - 50000;
    END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('working',5);
INSERT INTO "sqlite_sequence" VALUES('episodes',1);
COMMIT;
