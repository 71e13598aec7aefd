//! docs/commands.md is the help of every command. `RUNNER_BLESS=1 cargo test reference` writes it anew.

use crate::support::World;

fn section(world: &World, command: &[&str], page: &mut String) {
    let help = world.run(&[command, &["--help"]].concat()).exits(0).stdout;
    // The global options stand once, under the first heading.
    let mut in_globals = false;
    let mut own = |line: &&str| {
        in_globals =
            if line.ends_with(':') && !line.starts_with(' ') { *line == "Global options:" } else { in_globals };
        command.is_empty() || !in_globals
    };
    let lines: Vec<&str> = help.lines().filter(|line| own(line)).map(str::trim_end).collect();
    let depth = if command.len() > 1 { "###" } else { "##" };
    *page += &format!(
        "\n{depth} {}\n\n```text\n{}\n```\n",
        [&["runner"], command].concat().join(" "),
        lines.join("\n").trim_end()
    );
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !matches!(*name, "" | "help"))
    {
        section(world, &[command, &[name]].concat(), page);
    }
}

#[test]
fn the_command_reference_is_current() {
    let mut page =
        "# Commands\n\nThis page is the output of `--help`, written by `RUNNER_BLESS=1 cargo test reference`.\n"
            .to_owned();
    section(&World::empty(), &[], &mut page);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("RUNNER_BLESS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run `RUNNER_BLESS=1 cargo test reference`");
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        World::empty().run(&["completions", shell]).exits(0).says("approve");
    }
}
