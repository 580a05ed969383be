//! `flott check`.

use flott_tests::cli::Workspace;

#[test]
fn every_invalid_rule_is_listed() {
    let rules = "id,predicate,enabled\nok,TRUE,\na,x > > 1,\n,TRUE,\npaused,> >,0\nb,FOO(x),\n";
    let work = Workspace::with(&[("rules.csv", rules)]);
    let causes = [
        "rules.csv:3: rule `a`",
        "rules.csv:4: `id` is empty",
        "rules.csv:6: rule `b`",
        "3 rules are invalid",
    ];
    assert_eq!(
        work.run("check --rules rules.csv").failed(1, &causes).stdout,
        "1 rule is valid and in force\n"
    );
}

#[test]
fn an_event_gets_each_rules_reasons() {
    let rules = "id,predicate\nlarge,amount > 10\nabroad,amount > 5 AND country <> 'DE'\n";
    let work = Workspace::with(&[("rules.csv", rules)]);
    let ended = work.run_with("check --rules rules.csv --event", &[r#"{"amount": 12, "contry": "FR"}"#]);
    let expected = "\
abroad: no match
    TRUE   amount > 5  (amount = 12)
    NULL   AND country <> 'DE'  (country = NULL)
    the event has no field `country`; the nearest is `contry`
large: match
    TRUE   amount > 10  (amount = 12)
2 rules are valid and in force; the event matches 1
";
    assert_eq!(ended.succeeded().stdout, expected);
    work.run("check --rules rules.csv --event {").failed(2, &["--event"]);
}

#[test]
fn a_history_is_explained_as_it_stands_today() {
    let rules = "id,predicate,from,group_by,cooldown
a,n = 2,2020-12-01,,\na,n = 1,2020-01-01,,\na,n = 3,2999-01-01,,\nlater,TRUE,2999-01-01,,\nquiet,n > 0,,usr,1h\n";
    let work = Workspace::with(&[("rules.csv", rules)]);
    let expected = "\
a: match
    TRUE   n = 2  (n = 2)
quiet: passes the predicate; whether it matches depends on earlier events
    TRUE   n > 0  (n = 2)
    the event has no field `usr`; the nearest is `user`
later: paused, removed or not yet in force
2 rules are valid and in force; the event matches 1, and passes the predicate of 1
";
    let ended = work.run(r#"check --rules rules.csv --rules-time from --event {"n":2,"user":1}"#);
    assert_eq!(ended.succeeded().stdout, expected);
}
