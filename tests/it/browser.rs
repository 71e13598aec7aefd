//! The pages in real Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::site::{Daemon, Response, Site, send};
use crate::support::{CALC, World, eventually, right_fix};

struct Browser {
    _driver: Daemon,
    host: String,
    session: String,
}

impl Browser {
    fn open(world: &World, address: &str) -> Self {
        let mut driver = Daemon(world.program("chromedriver", &["--port=0"]).spawn().unwrap());
        let mut said = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = said.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();
        let mut browser = Self { _driver: driver, host: format!("127.0.0.1:{port}"), session: String::new() };
        let mut args =
            vec!["headless", "disable-gpu", "disable-quic", "disable-component-update", "disable-dev-shm-usage"];
        // Chromium resolves no name, so it reaches nothing but the server under test.
        args.push("host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        args.extend(rustix::process::geteuid().is_root().then_some("no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "args": args }, "timeouts": { "implicit": 60_000 } });
        let session = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser.call("/url", json!({ "url": address }));
        browser
    }

    fn call(&self, path: &str, body: Value) -> Value {
        let request = send(&self.host, "POST", &format!("/session{}{path}", self.session), &[], &body.to_string());
        serde_json::from_str::<Value>(&Response::to(request).is(200).body).unwrap()["value"].take()
    }

    fn run(&self, script: &str) -> Value {
        self.call("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// Waits for the element to appear.
    fn find(&self, selector: &str) -> String {
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }));
        found.as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned()
    }

    fn text(&self, selector: &str) -> Value {
        self.find(selector);
        self.run(&format!("return document.querySelector({}).innerText", json!(selector)))
    }

    fn click(&self, selector: &str) {
        self.call(&format!("/element/{}/click", self.find(selector)), json!({}));
    }

    fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key }));
        self.call("/actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": strokes }] }));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The driver answers once it has ended Chromium.
        let request = send(&self.host, "DELETE", &format!("/session{}", self.session), &[], "");
        BufReader::new(request).lines().next();
    }
}

#[test]
#[ignore = "needs Chromium: .ci/install-browser"]
fn a_fix_appears_in_the_inbox_and_is_read_approved_and_undone() {
    const ENTER: &str = "\u{e007}";
    const MARKUP: &str = "<img src=x onerror=\"document.title='run'\"> add() is <b>wrong</b>";
    let world = World::calc();
    let site = Site::of(&world);
    let browser = Browser::open(&world, &site.address);
    assert_eq!(browser.text(".empty h2"), "No tasks yet");
    assert_eq!(browser.run("return location.search"), "");

    world.pipe(&["add", MARKUP, "--reply", "-", "--deliver", "stage"], right_fix()).exits(0);
    assert_eq!(browser.text("#task-1 .badge"), "queued");
    world.run(&["run"]).exits(0);
    eventually(|| browser.text("#task-1 .badge") == "staged");
    assert_eq!(browser.text("#task-1 strong"), MARKUP);

    browser.press("j");
    browser.press(ENTER);
    assert_eq!(browser.text(".lines .added"), "+    echo $(($1 + $2))");
    assert_eq!(browser.text(".lines .removed mark"), "-");
    assert_eq!(browser.text("h1"), MARKUP);
    assert_eq!(browser.run("return document.querySelectorAll('main img, main b').length"), 0);
    assert_eq!(browser.run("return getComputedStyle(document.querySelector('.report')).display"), "grid");
    assert_eq!(world.read("calc.sh"), CALC);

    browser.click("#approve");
    browser.find("#undo");
    assert_eq!(world.read("calc.sh"), CALC.replace("$1 - $2", "$1 + $2"));
    browser.click("#undo");
    browser.find("#retry");
    assert_eq!(world.read("calc.sh"), CALC);
}
