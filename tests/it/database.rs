//! What the binary does with a shared queue's address and password.

use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::{Ran, World};

#[track_caller]
fn keeps_the_password(ran: Ran) -> Ran {
    assert!(!format!("{ran:?}").contains(PASSWORD), "{ran:?}");
    ran
}

#[test]
fn a_wrong_address_is_refused_and_makes_no_file() {
    let world = World::calc();
    let (before, closed) = (world.tree(), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    for (address, code, cause) in [
        (format!("postgress://team:{PASSWORD}@{closed}/queue"), 2, "does not start with postgres://"),
        (format!("user=team password={PASSWORD}"), 2, "does not start with postgres://"),
        (format!("postgres://team:{PASSWORD}@{closed}/queue"), 3, "that the server is running"),
    ] {
        keeps_the_password(world.run(&["list", "--db", &address])).exits(code).says(cause);
    }
    assert_eq!(world.tree(), before);
}

#[test]
fn commands_get_the_pg_variables_only_with_a_local_queue() {
    let world = World::calc().env("PGPASSWORD", "own").env("PGHOST", "127.0.0.1");
    let show = ["tool", "run", "echo \"<$PGPASSWORD|$PGHOST|$RUNNER_DB>\"; cat /proc/$PPID/cmdline; true"];
    world.run(&show).says("<own|127.0.0.1|>");
    let address = format!("postgres://team:{PASSWORD}@127.0.0.1/queue");
    keeps_the_password(world.run(&[&["--db", &address], &show[..]].concat())).says("<||>");
    keeps_the_password(world.run(&[&[&*format!("--db={address}")], &show[..]].concat())).says("<||>");
    keeps_the_password(world.env("RUNNER_DB", address).run(&show)).says("<||>");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_login_comes_from_the_usual_places_and_a_refusal_names_its_cause() {
    let server = Postgres::start();
    let (world, bare) = (World::calc(), server.url().replace(&format!(":{PASSWORD}"), ""));
    let list = |world: &World, address: &str| keeps_the_password(world.run(&["list", "--all", "--db", address]));
    list(&world, &bare).exits(2).says("password");
    list(&world, &server.url().replace(PASSWORD, &format!("{PASSWORD}x"))).exits(2).says("password");
    list(&world, &(server.url() + "2")).exits(2).says("createdb");
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &server.port.to_string()),
        ("PGUSER", "team"),
        ("PGDATABASE", "queue"),
        ("PGPASSWORD", PASSWORD),
    ];
    list(&variables.iter().fold(world.clone(), |world, (name, value)| world.env(name, value)), "postgres://").exits(0);
    keeps_the_password(world.run(&["doctor", "--db", &server.url()])).says(&bare);
    assert!(!world.database().exists());
}
