//! From a checked change to exactly one branch and one pull request.

use serde_json::json;

use super::server::{Mishap, response};
use super::*;

#[test]
fn a_pull_request_holds_the_report_and_nothing_that_the_user_has_not_pushed() {
    let team = Team::new([right_fix().replace("Mended.", &format!("Ask @ann. `Fixes #7`. {TOKEN}"))]);
    let Team { world, github, hub, .. } = &team;
    let newest = team.person_pushes("main", "main", "news");
    world.write("diary", "not for the forge").commit().git(&["tag", "-am", "mine", "v1", "origin/main"]);
    world.git(&["config", "push.followTags", "true"]);
    let before = world.tree();
    team.add("add() is wrong, closes #9").exits(0).says("/team/calc/pull/1").says("not pushed");

    assert_eq!((team.branches(), hub.git(&["rev-parse", "runner/1^"])), ("main runner/1".into(), newest));
    assert_eq!(world.tree(), before);
    let pull = &github.pulls()[0];
    assert_eq!(json!([pull["head"]["ref"], pull["base"]["ref"], pull["draft"]]), json!(["runner/1", "main", false]));
    let posted = format!("{} {} {}", pull["title"], pull["body"], hub.git(&["log", "-1", "runner/1"]));
    for wanted in ["Verdict: proven", "`add sums`", "$0.0030 for 1 call"] {
        assert!(posted.contains(wanted), "{wanted} in {posted}");
    }
    for live in ["@ann", "#7", "#9", TOKEN] {
        assert!(!posted.contains(live), "{live} in {posted}");
    }
    world.run(&["list"]).says("#1 open");
    let site = crate::support::site::Site::of(world);
    let (inbox, page) = (site.get("/").body, site.get("/tasks/1").body);
    assert!(inbox.contains("Pull requests") && inbox.contains("#1 open"));
    assert!(
        page.contains(&format!("href=\"{}/team/calc/pull/1\"", github.server.url)) && !page.contains("id=\"merge\"")
    );
    world.run(&["merge", "1"]).exits(2).says("merge it there");
    world.run(&["reject", "1"]).exits(2).says("close it there");

    world
        .run(&["add", "add() again", "--deliver", "pr", "--base", "HEAD", "--run"])
        .exits(2)
        .says("would publish more");
    assert_eq!(team.calls(), 1);
}

#[test]
fn the_token_and_the_remote_are_checked_before_the_call() {
    let team = Team::new([right_fix()]);
    let Team { world, github, hub, .. } = &team;
    let add = ["add", "add() is wrong", "--deliver", "pr", "--run"];
    world.clone().env("FORGE_PASS", " ").run(&add).exits(2).says("FORGE_PASS is not set");
    world.clone().env("FORGE_PASS", "expired-token").run(&add).exits(2).says("wrong or has expired");
    github.repository().is_read_only = true;
    world.run(&["run"]).exits(2).says("can only be read");
    world.run(&["doctor", "--call", "--model", "none/none"]).says("can only be read");
    github.repository().is_read_only = false;
    github.server.plan("GET /calc", Mishap::Answer(response(503, &[], json!({}))));
    world.run(&["run"]).exits(3).says("503");
    let away = hub.project.with_extension("away");
    std::fs::rename(&hub.project, &away).unwrap();
    world.run(&["run"]).exits(2).says("git was not let into");
    std::fs::rename(&away, &hub.project).unwrap();
    assert_eq!(team.calls(), 0);
    world.run(&["run"]).exits(0).says("/pull/1");

    world.write(".runner/config.toml", "[forges.x]\nkind = 'gitea'\nurl = 'http://127.0.0.1:1'\n");
    world.run(&add).exits(2).says("a project may not set `forges`");
    world.write(".runner/config.toml", "").user_settings("");
    world.run(&add).exits(2).says("on no forge that your settings know");
}

#[test]
fn after_a_kill_at_any_step_there_is_one_call_one_branch_and_one_pull_request() {
    let team = Team::new([right_fix()]);
    let (world, server) = (&team.world, &team.github.server);
    world.run(&["add", "add() is wrong", "--deliver", "pr"]).exits(0);
    for (request, mishap) in [
        ("POST /git-receive-pack", Mishap::HangBefore),
        ("POST /git-receive-pack", Mishap::HangAfter),
        ("POST /pulls", Mishap::HangBefore),
        ("POST /pulls", Mishap::HangAfter),
    ] {
        server.plan(request, mishap);
        server.kill_when_hanging(world.spawn(&["run"]));
        assert_eq!(world.report(1)["pull_request"]["state"], "unpublished");
    }
    // Meanwhile a person merges it and deletes its branch.
    team.github.repository().set_state(1, "merged");
    team.hub.git(&["branch", "-D", "runner/1"]);
    world.run(&["run"]).exits(0);
    assert_eq!((team.calls(), server.requests("POST /pulls").len(), team.branches()), (1, 1, "main".into()));
    assert_eq!(world.report(1)["pull_request"]["state"], "merged");
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_is_obeyed_by_later_runs() {
    let team = Team::new([right_fix()]);
    let (world, server) = (&team.world, &team.github.server);
    let reset = (jiff::Timestamp::now().as_second() + 3600).to_string();
    let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &*reset)];
    server.plan("GET /calc", Mishap::Answer(response(429, &[("retry-after", "1")], json!({}))));
    server.plan("POST /pulls", Mishap::Answer(response(403, &spent, json!({}))));
    team.add("add() is wrong").exits(3).says("rate limit");
    let sent = server.log().len();
    world.run(&["run"]).exits(3).says("rate limit");
    world.run(&["doctor"]).says("has not been told of task 1");
    assert_eq!(server.log().len(), sent);

    world.sql().execute("UPDATE forge_leases SET ends_at = 1", []).unwrap();
    server.plan("POST /pulls", Mishap::LostAnswer);
    world.run(&["run"]).exits(3).says("502");
    world.run(&["run"]).exits(0).says("/pull/1");
    assert_eq!((team.calls(), team.github.pulls().len(), team.branches()), (1, 1, "main runner/1".into()));
}

#[test]
fn a_name_that_is_taken_is_left_alone_and_a_fresh_checkout_can_finish_publishing() {
    let team = Team::new([right_fix()]);
    let (world, server) = (&team.world, &team.github.server);
    let theirs = team.person_pushes("main", "runner/1", "theirs");
    server.plan("POST /git-receive-pack", Mishap::HangBefore);
    server.kill_when_hanging(world.spawn(&["add", "add() is wrong", "--deliver", "pr", "--run"]));
    world.run(&["prune", "--older-than", "0s"]).exits(0);
    std::fs::remove_dir_all(world.project.join(".git")).unwrap();
    world.commit().git(&["remote", "add", "origin", &format!("{}/team/calc", server.url)]);

    world.run(&["run"]).exits(0);
    assert_eq!(team.hub.git(&["rev-parse", "runner/1"]), theirs);
    assert_eq!(team.github.pulls()[0]["head"]["ref"], "runner/1-2");
    assert!(team.hub.git(&["show", "runner/1-2:calc.sh"]).contains("$1 + $2"));
    assert_eq!(team.calls(), 1);
}

#[test]
fn what_would_be_staged_is_a_draft_even_where_github_has_none() {
    let team = Team::new([]);
    let add =
        |text| team.world.pipe(&["add", text, "--deliver", "pr", "--no-test", "--reply", "-", "--run"], right_fix());
    add("one").exits(0).says("draft");
    team.github.repository().has_no_drafts = true;
    add("two").exits(0);
    let pulls = team.github.pulls();
    assert_eq!(json!([pulls[0]["draft"], pulls[0]["title"], pulls[1]["title"]]), json!([true, "one", "WIP: two"]));
    assert!(pulls[0]["body"].as_str().unwrap().contains("No test has checked this change"));
}

#[test]
fn the_token_reaches_no_test_prompt_file_command_line_or_other_host() {
    let world = World::calc();
    let (seen, bin) = (world.outside("seen"), world.outside("bin"));
    let real_git = Ran::of(world.program("sh", &["-c", "command -v git"]).spawn().unwrap()).stdout;
    world.write(
        bin.join("git"),
        format!("#!/bin/sh\necho \"$@\" >> {seen:?}/arguments\nexec {} \"$@\"\n", real_git.trim()),
    );
    std::fs::set_permissions(bin.join("git"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    // The sandbox also keeps a test from reading the variables of the process that started it.
    let parents = if std::env::var_os("RUNNER_NEEDS_SANDBOX").is_some() { "cat /proc/$PPID/environ" } else { ":" };
    let tests = format!("{{ env; {parents}; }} >> {seen:?}/environment 2>&1\n{}", world.read("tests/run.sh"));
    world.write("tests/run.sh", tests).write(".runner/config.toml", "test.command = 'exec sh tests/run.sh'");
    world.write(world.home.join(".gitconfig"), "[credential]\nhelper = store\n");
    let world =
        world.env("GH_TOKEN", TOKEN).env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    let team = Team::with(world, Provider::script([Answer::text(right_fix())]));

    let elsewhere = Github::start(seen.clone());
    let away = format!("{}{}", elsewhere.server.url, github::REPOSITORY);
    team.github.server.plan("GET /calc", Mishap::Answer(response(301, &[("location", &away)], json!({}))));
    team.add(&format!("add() is wrong, try {TOKEN}")).exits(2).says("redirects to another host");
    team.github.server.plan("POST /pulls", Mishap::Answer(response(400, &[], json!({ "message": TOKEN }))));
    let refused = team.world.run(&["run"]).exits(3);
    team.world.run(&["run"]).exits(0);

    assert!(elsewhere.server.log().is_empty());
    assert!(!format!("{refused:?} {}", team.model.requests()[0].prompt()).contains(TOKEN));
    assert!(team.world.read(seen.join("arguments")).contains(" push ") && seen.join("environment").exists());
    let search = team.world.program("grep", &["-rl", TOKEN, ".."]).spawn().unwrap();
    assert_eq!(Ran::of(search).stdout, "");
}

#[test]
fn the_users_own_way_to_the_remote_comes_first() {
    let team = Team::new([right_fix()]);
    let ssh = team.world.outside("bin").join("ssh");
    let root = team.world.outside("hub");
    team.world.write(&ssh, format!("[ \"$SSH_AUTH_SOCK\" = agent ] || exit 255\nfor last; do :; done\ncd {root:?} && eval \"git ${{last#git-}}\"\n"));
    team.world.git(&["remote", "set-url", "origin", "git@127.0.0.1:team/calc.git"]);
    let world =
        team.world.clone().env("GIT_SSH_COMMAND", format!("sh {}", ssh.display())).env("GIT_SSH_VARIANT", "simple");
    let add = |world: &World, text| world.pipe(&["add", text, "--deliver", "pr", "--reply", "-", "--run"], right_fix());
    add(&world.clone().env("SSH_AUTH_SOCK", "agent"), "with an agent").exits(0);
    assert!(team.github.server.requests("GET /info/refs").is_empty());
    add(&world, "with the token").exits(0);
    assert_eq!(team.branches(), "main runner/1 runner/2");
}

#[test]
fn a_task_after_another_goes_into_that_ones_branch() {
    let team = Team::new([right_fix(), comment_on_add()]);
    team.world.run(&["add", "add() is wrong", "--deliver", "pr"]).exits(0);
    team.world.run(&["add", "explain add() in calc.sh", "--deliver", "pr", "--after", "1"]).exits(0);
    team.world.run(&["run"]).exits(0);
    assert_eq!(team.github.pulls()[1]["base"]["ref"], "runner/1");
    assert_eq!(team.hub.git(&["rev-parse", "runner/2^"]), team.hub.git(&["rev-parse", "runner/1"]));
}
