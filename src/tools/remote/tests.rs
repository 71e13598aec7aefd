use super::*;

fn address(text: &str) -> Address {
    text.parse().unwrap()
}

#[test]
fn spellings_of_one_repository_are_equal_and_hold_no_credentials() {
    let spellings = [
        "https://github.com/Owner/Repo",
        " HTTPS://GitHub.com:443/owner/repo.git/\r\n",
        "https://me:hunter2@github.com/owner/repo.git",
        "https://hunter2@www.github.com/owner/repo?x=hunter2",
        "git@github.com:owner/repo.git",
        "github.com:/owner/repo/",
        "ssh://git:hunter2@ssh.github.com:443/owner/repo.git",
    ];
    for spelling in spellings.map(address) {
        assert_eq!(spelling.id(), "github.com/owner/repo");
        assert!(!format!("{spelling} {spelling:?}").contains("hunter2"));
        assert_eq!(address(spelling.url()), spelling);
    }
    assert_eq!(address("file:///srv/shop.git/"), address("/srv/./shop"));
    assert_ne!(address("http://127.0.0.1:3000/a/b"), address("http://127.0.0.1:3001/a/b"));
    assert_eq!(address("http://[::1]:3000/a/b").id(), "[::1]:3000/a/b");
    for wrong in ["", "shop", "ext::sh -c x", "-oProxyCommand=x:y", "ssh://-x/y", "https://host", "me:pw@host/a/b"] {
        assert!(wrong.parse::<Address>().is_err(), "{wrong}");
    }
}

struct Clones {
    folder: tempfile::TempDir,
    ours: Git,
    theirs: Git,
    remote: Remote,
}

fn clones() -> Clones {
    let folder = tempfile::tempdir().unwrap();
    let top = Git::at(folder.path());
    top.text(&["init", "--bare", "-b", "main", "hub.git"]).unwrap();
    let [ours, theirs] = ["ours", "theirs"].map(|name| {
        top.text(&["clone", "hub.git", name]).unwrap();
        top.in_folder(folder.path().join(name))
    });
    let remote = Remote::of(&Project::open(folder.path().join("ours")).unwrap()).unwrap();
    Clones { folder, ours, theirs, remote }
}

fn commit(git: &Git, message: &str) -> String {
    git.text(&["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", message])
        .unwrap();
    git.commit_of("HEAD").unwrap()
}

#[test]
fn a_push_moves_only_a_runner_branch_and_only_from_where_it_was_expected() {
    let Clones { folder: _folder, ours, theirs, remote } = clones();
    let [first, second] = ["first", "second"].map(|message| commit(&ours, message));
    remote.check_push(&ours).unwrap();
    assert!(remote.branches(&ours).unwrap().tips.is_empty());
    for _ in 0..2 {
        remote.push(&ours, &first, "runner/1", None).unwrap();
    }
    assert!(matches!(remote.push(&ours, &second, "runner/1", None), Err(RemoteError::Moved { .. })));
    remote.push(&ours, &second, "runner/1", Some(&first)).unwrap();
    for (commit, branch, expected) in
        [(&first, "runner/1", Some(&*second)), (&second, "main", None), (&second, "runner/../main", None)]
    {
        assert!(matches!(remote.push(&ours, commit, branch, expected), Err(RemoteError::Refused { .. })));
    }

    theirs.text(&["pull", "origin", "runner/1"]).unwrap();
    let persons = commit(&theirs, "a person's");
    theirs.text(&["push", "origin", "HEAD:refs/heads/runner/1"]).unwrap();
    let third = commit(&ours, "third");
    assert!(matches!(remote.push(&ours, &third, "runner/1", Some(&second)), Err(RemoteError::Moved { .. })));
    assert_eq!(remote.branches(&ours).unwrap().tips, [("runner/1".to_owned(), persons)].into());
    assert!(remote.holds(&ours, &second).unwrap() && !remote.holds(&ours, &third).unwrap());
    assert_eq!(ours.text(&["for-each-ref", "refs/remotes"]).unwrap(), "");
}

#[test]
fn a_rewritten_address_keeps_its_name_and_is_reached_where_git_would_push() {
    let Clones { folder, ours, .. } = clones();
    let (hub, named) = (folder.path().join("hub.git").display().to_string(), "git@forge.invalid:team/shop.git");
    let first = commit(&ours, "first");
    ours.text(&["push", "origin", "HEAD:refs/heads/main"]).unwrap();
    ours.text(&["remote", "set-url", "origin", named]).unwrap();
    let (instead, push_instead) = (format!("url.{hub}.insteadOf"), format!("url.{hub}.pushInsteadOf"));
    for (key, value) in [(&*instead, named), (&*push_instead, named), ("remote.origin.pushurl", &*hub)] {
        ours.text(&["config", key, value]).unwrap();
        let remote = Remote::of(&Project::open(folder.path().join("ours")).unwrap()).unwrap();
        assert_eq!(remote.address.id(), "forge.invalid/team/shop");
        let branches = remote.branches(&ours).unwrap();
        assert_eq!((branches.default.as_deref(), &branches.tips["main"]), (Some("main"), &first));
        ours.text(&["config", "--unset", key]).unwrap();
    }
    let gone = Remote::at(address(&format!("{hub}-gone")));
    assert!(matches!(gone.check_push(&ours), Err(RemoteError::Denied { .. })));
}
