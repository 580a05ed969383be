use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;

use super::*;

/// One line for each change or reject, such as `7 upsert {"id":1}`, where 7 is the commit time.
fn describe(decoded: Vec<Decoded<Change<Row>>>) -> Vec<String> {
    let line = |decoded| match decoded {
        Decoded::Unreadable(message) => format!("{} rejected: {}", message.origin, message.reason),
        Decoded::Record { commit_time, record, .. } => {
            let time = match commit_time {
                None => "undated".to_owned(),
                Some(i64::MIN) => "snapshot".to_owned(),
                Some(time) => time.to_string(),
            };
            match Change::<Row>::try_map(record, |row| Ok::<_, ()>(row.raw().to_owned())).unwrap() {
                Change::Upsert(row) => format!("{time} upsert {row}"),
                Change::Update { before, after } => format!("{time} update {before} {after}"),
                Change::Delete(row) => format!("{time} delete {row}"),
                other => format!("{time} {other:?}"),
            }
        }
    };
    decoded.into_iter().map(line).collect()
}

fn decode_file<T: 'static>(format: &Changelog<T>, text: &str) -> Vec<Decoded<Change<T>>> {
    let (mut decoder, mut decoded, mut rest) = (format.decoder("log"), Vec::new(), text.as_bytes());
    while !rest.is_empty() {
        rest = &rest[decoder.decode(Input::new(rest).last(true), &mut decoded).unwrap()..];
    }
    decoded
}

fn file(format: Changelog, lines: &[&str]) -> Vec<String> {
    describe(decode_file(&format, &lines.join("\n")))
}

fn topic(format: Changelog, messages: &[(Option<&str>, &str)]) -> Vec<String> {
    let messages: Vec<_> = (0..)
        .zip(messages)
        .map(|(offset, (key, value))| Message::new(offset, value.as_bytes()).key(key.map(str::as_bytes)))
        .collect();
    let mut decoded = Vec::new();
    format.decoder("topic:0").decode_messages(&messages, &mut decoded).unwrap();
    describe(decoded)
}

#[track_caller]
fn assert_rejected(format: Changelog, message: &str, cause: &str) {
    let read = file(format, &[message]);
    assert!(read.len() == 1 && read[0].starts_with("log:1 rejected") && read[0].contains(cause), "{read:?}");
}

/// What becomes of `value` in a column that `schema` describes.
fn debezium_value(schema: &str, value: &str) -> String {
    let message = format!(
        r#"{{"schema":{{"fields":[{{"field":"after","fields":[{{"field":"v",{schema}}}]}}]}},
            "payload":{{"op":"c","after":{{"v":{value}}}}}}}"#
    );
    let read = topic(Changelog::debezium(), &[(None, &message)]).remove(0);
    read.strip_prefix(r#"undated upsert {"v":"#).map_or(read.clone(), |value| value.replace('}', ""))
}

fn decimal_schema(scale: i32) -> String {
    format!(r#""name":"org.apache.kafka.connect.data.Decimal","parameters":{{"scale":"{scale}"}}"#)
}

#[test]
fn debezium_dates_changes_by_the_database() {
    let lines = [
        r#"{"op":"r","after":{"id":1},"source":{"ts_ms":5,"snapshot":"true"},"ts_ms":99}"#,
        r#"{"op":"c","after":{"id":2},"source":{"ts_ms":0},"ts_ms":99}"#,
        r#"{"op":"c","after":{"id":3},"source":{"ts_ms":5,"snapshot":true},"ts_ms":99}"#,
        r#"{"op":"c","before":null,"after":{"id":4},"source":{"ts_ms":6,"snapshot":"false"},"ts_ms":99}"#,
        r#"{"schema":null,"payload":{"op":"u","before":{"id":4},"after":{"id":5},"source":{"ts_ms":7}}}"#,
        r#"{"op":"r","after":{"id":5},"source":{"ts_ms":0,"snapshot":"incremental"},"ts_ms":8}"#,
        r#"{"op":"d","before":{"id":5},"after":null,"source":{"ts_ms":9}}"#,
        r#"{"op":"t","source":{"ts_ms":10}}"#,
    ];
    let expected = [
        r#"snapshot upsert {"id":1}"#,
        r#"snapshot upsert {"id":2}"#,
        r#"snapshot upsert {"id":3}"#,
        r#"6 upsert {"id":4}"#,
        r#"7 update {"id":4} {"id":5}"#,
        r#"8 upsert {"id":5}"#,
        r#"9 delete {"id":5}"#,
        "10 Truncate",
    ];
    assert_eq!(file(Changelog::debezium(), &lines), expected);
}

#[test]
fn a_snapshot_after_changes_to_its_table_has_its_own_time_even_after_a_restore() {
    let debezium = |op: &str, table: &str, time: i64| {
        format!(r#"{{"op":"{op}","after":{{}},"source":{{"table":"{table}","ts_ms":{time}}}}}"#)
    };
    let lines = [debezium("r", "a", 1), debezium("u", "a", 2), debezium("r", "b", 3), debezium("r", "a", 4)];
    let read = file(Changelog::debezium(), &lines.each_ref().map(String::as_str));
    assert_eq!(read, ["snapshot upsert {}", "2 upsert {}", "snapshot upsert {}", "4 upsert {}"]);

    let [mut first, mut second] = [(); 2].map(|()| Changelog::maxwell().decoder("log"));
    let mut decoded = Vec::new();
    first
        .decode_messages(&[Message::new(0, br#"{"type":"insert","ts":1,"data":{}}"#)], &mut decoded)
        .unwrap();
    second.resume(&first.bookmark()).unwrap();
    let bootstrap = br#"{"type":"bootstrap-insert","ts":4,"data":{}}"#;
    second.decode_messages(&[Message::new(1, bootstrap)], &mut decoded).unwrap();
    assert_eq!(describe(decoded), ["1000 upsert {}", "4000 upsert {}"]);
}

#[test]
fn debezium_tombstones_and_notices_change_nothing() {
    let messages = [
        "",
        "null",
        r#"{"schema":null,"payload":null}"#,
        r#"{"ts_ms":5}"#,
        r#"{"status":"END","id":"7","event_count":1,"data_collections":[]}"#,
        r#"{"source":{"db":"shop"},"databaseName":"shop","ddl":"ALTER TABLE t ADD c INT"}"#,
        r#"{"op":"m","message":{"prefix":"p"}}"#,
        r#"{"op":"c","after":{"id":1}}"#,
    ];
    let expected = [r#"undated upsert {"id":1}"#];
    assert_eq!(file(Changelog::debezium(), &messages), expected);
    assert_eq!(topic(Changelog::debezium(), &messages.map(|value| (Some(r#"{"id":1}"#), value))), expected);
}

#[test]
fn debezium_without_before_images_goes_by_key() {
    let delete = r#"{"op":"d","before":null,"after":null}"#;
    let messages = [
        (None, r#"{"op":"u","before":null,"after":{"id":1}}"#),
        (Some(r#"{"id":1}"#), delete),
        (Some(r#"{"schema":{"fields":[{"field":"id"}]},"payload":{"id":2}}"#), delete),
    ];
    let expected = [r#"undated upsert {"id":1}"#, r#"undated delete {"id":1}"#, r#"undated delete {"id":2}"#];
    assert_eq!(topic(Changelog::debezium(), &messages), expected);
    assert_rejected(Changelog::debezium(), delete, "REPLICA IDENTITY FULL");
}

#[test]
fn debezium_never_stores_its_placeholder_for_an_unchanged_value() {
    let update =
        |before| format!(r#"{{"op":"u","before":{before},"after":{{"v":"__debezium_unavailable_value"}}}}"#);
    let read = file(Changelog::debezium(), &[&update(r#"{"v":"long"}"#)]);
    assert_eq!(read, [r#"undated update {"v":"long"} {"v":"long"}"#]);
    assert_rejected(Changelog::debezium(), &update("null"), "lacks the value of `v`");
}

#[test]
fn debezium_decimals_are_exact() {
    assert_eq!(debezium_value(&decimal_schema(4), r#""EtaH""#), "123.4567");
    assert_eq!(debezium_value(&decimal_schema(4), "123.4567"), "123.4567");
    assert_eq!(debezium_value(r#""type":"string""#, r#""123.4567""#), r#""123.4567""#);
    assert_eq!(debezium_value(&decimal_schema(3), r#""+w==""#), "-0.005");
    assert_eq!(debezium_value(&decimal_schema(2), r#""AA==""#), "0.00");
    assert_eq!(debezium_value(&decimal_schema(-2), r#""Bw==""#), "700");
    assert_eq!(debezium_value(&decimal_schema(-2), r#""AA==""#), "0");
    let two_to_the_160 = format!("{:?}", STANDARD.encode([&[1][..], &[0; 20]].concat()));
    assert_eq!(
        debezium_value(&decimal_schema(9), &two_to_the_160),
        "1461501637330902918203684832716283019655.932542976"
    );
    let variable = r#""name":"io.debezium.data.VariableScaleDecimal""#;
    assert_eq!(debezium_value(variable, r#"{"scale":2,"value":"EtaH"}"#), "12345.67");
}

#[test]
fn debezium_decimals_are_not_guessed() {
    let bare = r#"{"op":"c","after":{"price":"EtaH","name":"EtaH"}}"#;
    assert_eq!(file(Changelog::debezium(), &[bare]), [r#"undated upsert {"price":"EtaH","name":"EtaH"}"#]);
    let declared = Changelog::debezium().decimal("price", 4);
    assert_eq!(file(declared, &[bare]), [r#"undated upsert {"price":123.4567,"name":"EtaH"}"#]);

    let no_scale = r#""name":"org.apache.kafka.connect.data.Decimal""#;
    assert!(debezium_value(no_scale, r#""EtaH""#).contains("`v` is a base64 decimal of unknown scale"));
    assert!(debezium_value(&decimal_schema(2), r#""1.5x""#).contains("valid base64 decimal"));
    assert_eq!(debezium_value(&decimal_schema(2), r#""-1.50""#), "-1.50");
    let text = r#"{"op":"c","after":{"price":"123.4567"}}"#;
    assert_eq!(
        file(Changelog::debezium().decimal("price", 4), &[text]),
        [r#"undated upsert {"price":123.4567}"#]
    );
    assert!(debezium_value(&decimal_schema(i32::MIN), r#""EtaH""#).contains("valid base64 decimal"));
}

#[test]
fn debezium_dates_and_times_become_sql_text() {
    for (name, value, text) in [
        ("io.debezium.time.Date", "19782", "2024-02-29"),
        ("org.apache.kafka.connect.data.Date", "-1", "1969-12-31"),
        ("io.debezium.time.Date", "2932896", "9999-12-31"),
        ("io.debezium.time.Time", "45296500", "12:34:56.5"),
        ("io.debezium.time.MicroTime", "-3020399000000", "-838:59:59"),
        ("io.debezium.time.Timestamp", "-1", "1969-12-31 23:59:59.999"),
        ("io.debezium.time.Timestamp", "253402300799000", "9999-12-31 23:59:59"),
        ("io.debezium.time.MicroTimestamp", "1709210096000120", "2024-02-29 12:34:56.00012"),
        ("io.debezium.time.NanoTimestamp", "1", "1970-01-01 00:00:00.000000001"),
        ("io.debezium.time.ZonedTimestamp", r#""2024-02-29T12:34:56Z""#, "2024-02-29T12:34:56Z"),
    ] {
        assert_eq!(debezium_value(&format!(r#""name":"{name}""#), value), format!("{text:?}"), "{name}");
    }
    assert!(
        debezium_value(r#""name":"io.debezium.time.Date""#, &i64::MAX.to_string()).contains("valid date")
    );
}

#[test]
fn a_null_stays_null_whatever_the_default() {
    assert_eq!(debezium_value(r#""type":"int32","optional":true,"default":100"#, "null"), "null");
    assert_eq!(debezium_value(&decimal_schema(2), "null"), "null");
}

#[test]
fn canal_pairs_each_row_with_its_old_values() {
    let update = r#"{"type":"UPDATE","es":7,"ts":99,"pkNames":["id"],
        "data":[{"id":"1","v":"x","w":"a"},{"id":"3","v":null,"w":"b"}],"old":[{"v":null},{"id":"2","v":"y"}]}"#;
    let expected = [
        r#"7 update {"id":"1","v":null,"w":"a"} {"id":"1","v":"x","w":"a"}"#,
        r#"7 update {"id":"2","v":"y","w":"b"} {"id":"3","v":null,"w":"b"}"#,
    ];
    assert_eq!(file(Changelog::canal(), &[update]), expected);
}

#[test]
fn canal_numbers_follow_the_declared_type() {
    let insert = r#"{"type":"INSERT","es":1,
        "mysqlType":{"id":"bigint(20) unsigned","sum":"DECIMAL(30,2)","zip":"varchar(5)","n":"int(3) zerofill"},
        "data":[{"id":"18446744073709551615","sum":"1234567890123456789012345678.10","zip":"12345","n":"007"}]}"#;
    let row = r#"{"id":18446744073709551615,"sum":1234567890123456789012345678.10,"zip":"12345","n":"007"}"#;
    assert_eq!(file(Changelog::canal(), &[insert]), [format!("1 upsert {row}")]);
}

#[test]
fn canal_ddl_is_known_by_its_type() {
    let lines = [
        r#"{"type":"INSERT","es":1,"data":[{"id":"1"}]}"#,
        r#"{"type":"ALTER","es":2,"isDdl":false,"data":null,"sql":"ALTER TABLE t ADD c INT"}"#,
        r#"{"type":"CREATE_VIEW","es":2,"isDdl":true,"data":null}"#,
        r#"{"type":"DELETE","es":3,"data":[{"id":"1"}],"old":null}"#,
        r#"{"type":"TRUNCATE","es":4,"isDdl":true,"data":null}"#,
    ];
    assert_eq!(
        file(Changelog::canal(), &lines),
        [r#"1 upsert {"id":"1"}"#, r#"3 delete {"id":"1"}"#, "4 Truncate"]
    );
}

#[test]
fn canal_refuses_minimal_row_images() {
    for message in [
        r#"{"type":"UPDATE","data":[{"cap":"5"}],"old":null,"pkNames":null}"#,
        r#"{"type":"UPDATE","data":[{"cap":"5"}],"old":[null]}"#,
        r#"{"type":"UPDATE","data":[{"cap":"5"}],"old":[{"cap":"4"}],"pkNames":["id"]}"#,
    ] {
        assert_rejected(Changelog::canal(), message, "binlog_row_image");
    }
    assert_rejected(
        Changelog::canal(),
        r#"{"type":"UPDATE","data":[{},{}],"old":[{}]}"#,
        "2 rows, but `old` has 1",
    );
}

#[test]
fn maxwell_counts_seconds_and_may_lack_old() {
    let lines = [
        r#"{"type":"bootstrap-start","ts":1,"data":{}}"#,
        r#"{"type":"bootstrap-insert","ts":1,"data":{"id":1,"v":0.10}}"#,
        r#"{"type":"bootstrap-complete","ts":1,"data":{}}"#,
        r#"{"type":"table-alter","ts":2000,"old":{"columns":[]},"def":{"columns":[]}}"#,
        r#"{"type":"update","ts":3,"xid":9,"xoffset":0,"data":{"id":1,"v":2},"old":{"v":null}}"#,
        r#"{"type":"update","ts":3,"xid":9,"commit":true,"data":{"id":1,"v":3}}"#,
        r#"{"type":"delete","ts":4,"data":{"id":1,"v":3}}"#,
    ];
    let expected = [
        r#"snapshot upsert {"id":1,"v":0.10}"#,
        r#"3000 update {"id":1,"v":null} {"id":1,"v":2}"#,
        r#"3000 upsert {"id":1,"v":3}"#,
        r#"4000 delete {"id":1,"v":3}"#,
    ];
    assert_eq!(file(Changelog::maxwell(), &lines), expected);
}

#[test]
fn a_tombstone_on_a_plain_topic_deletes_its_key() {
    let messages = [
        (Some("7"), r#"{"id":7,"v":1}"#),
        (Some("7"), ""),
        (Some("007"), ""),
        (Some(r#"say "hi""#), ""),
        (Some(r#""a""#), "null"),
        (Some(r#"{"shop":1,"sku":"a"}"#), ""),
        (None, ""),
    ];
    let expected = [
        r#"undated upsert {"id":7,"v":1}"#,
        r#"undated delete {"id":7}"#,
        r#"undated delete {"id":"007"}"#,
        r#"undated delete {"id":"say \"hi\""}"#,
        r#"undated delete {"id":"a"}"#,
        r#"undated delete {"shop":1,"sku":"a"}"#,
    ];
    assert_eq!(topic(Changelog::upserts("id"), &messages), expected);
}

fn canal_message(kind: &str, database: &str, table: &str) -> String {
    format!(
        r#"{{"type":"{kind}","database":"{database}","table":"{table}","es":1,"data":[{{"t":"{table}"}}]}}"#
    )
}

#[test]
fn filters_match_whole_names_and_spare_other_tables_any_checks() {
    let lines = [
        canal_message("INSERT", "shop", "rules_1"),
        canal_message("INSERT", "shop", "old_rules_1"),
        canal_message("INSERT", "shop2", "rules_2"),
        canal_message("UPDATE", "shop", "orders"),
        canal_message("TRUNCATE", "shop", "orders"),
    ];
    let format = Changelog::canal().database("shop").unwrap().table(r"rules_\d").unwrap();
    assert_eq!(file(format.clone(), &lines.each_ref().map(String::as_str)), [r#"1 upsert {"t":"rules_1"}"#]);
    assert_rejected(format, r#"{"type":"INSERT","data":[]}"#, "names no database");
    assert!(Changelog::canal().table("a)|(b").unwrap_err().to_string().contains("invalid pattern"));

    let debezium =
        |table| format!(r#"{{"op":"d","before":{{"id":1}},"source":{{"table":"{table}","ts_ms":1}}}}"#);
    let format = Changelog::debezium().table("rules").unwrap();
    assert_eq!(file(format, &[&debezium("orders"), &debezium("rules")]), [r#"1 delete {"id":1}"#]);
}

#[test]
fn another_tables_truncate_does_not_empty_this_one_even_after_a_restore() {
    let decode = |decoder: &mut dyn Decoder<_>, message: String| {
        let mut decoded = Vec::new();
        decoder.decode_messages(&[Message::new(0, message.as_bytes())], &mut decoded).unwrap();
        describe(decoded).remove(0)
    };
    let (mut first, mut second) = (Changelog::canal().decoder("t:0"), Changelog::canal().decoder("t:0"));
    decode(&mut *first, canal_message("INSERT", "shop", "rules"));
    second.resume(&first.bookmark()).unwrap();
    let refused = decode(&mut *second, canal_message("TRUNCATE", "shop", "orders"));
    assert!(
        refused.contains("shop.orders was truncated, but rows have also come from shop.rules"),
        "{refused}"
    );
    assert_eq!(decode(&mut *second, canal_message("TRUNCATE", "shop", "rules")), "1 Truncate");
}

#[test]
fn what_is_not_understood_is_rejected_with_its_cause() {
    assert_rejected(
        Changelog::debezium(),
        r#"{"id":1,"ts_ms":5}"#,
        "not a debezium-json message: it has no `op`",
    );
    assert_rejected(Changelog::debezium(), r#"{"op":"x"}"#, "unknown kind of debezium-json message `x`");
    assert_rejected(Changelog::debezium(), r#"{"op":"c","after":null}"#, "it has no `after`");
    assert_rejected(Changelog::debezium(), r#"{"op":"c","after":"{}"}"#, "expected a JSON object");
    assert_rejected(Changelog::canal(), r#"{"type":"INSERT","data":null}"#, "it has no `data`");
    assert_rejected(Changelog::canal(), r#"{"type":"insert","data":{"id":1}}"#, "not a canal-json message");
    assert_rejected(Changelog::maxwell(), r#"{"op":"c"}"#, "missing field `type`");
    assert_rejected(Changelog::maxwell(), r#"{"type":"insert","data":{"id":1}"#, "invalid JSON");
}

#[test]
fn one_unfit_row_rejects_its_whole_message() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Limit {
        id: u8,
    }
    let insert = |ids| format!(r#"{{"type":"INSERT","mysqlType":{{"id":"int"}},"data":{ids}}}"#);
    let text = [insert(r#"[{"id":"1"},{"id":"300"}]"#), insert(r#"[{"id":"2"}]"#)].join("\n");
    let decoded = decode_file(&Changelog::canal().typed::<Limit>(), &text);
    assert!(matches!(&decoded[0], Decoded::Unreadable(message) if message.raw.contains("300")));
    assert_eq!(
        decoded[1..],
        [Decoded::Record { offset: 2, commit_time: None, record: Change::Upsert(Limit { id: 2 }) }]
    );
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    /// Takes a valid message, and swaps one of its values or names for an awkward one.
    #[test]
    fn a_damaged_message_gives_changes_or_one_reject(
        (name, message) in prop::sample::select(&[
            ("debezium-json", r#"{"op":"u","before":{"id":1},"after":{"id":2},"source":{"ts_ms":7,"table":"t"}}"#),
            (
                "debezium-json",
                r#"{"schema":{"fields":[{"field":"after","fields":[{"field":"v","name":"io.debezium.time.Date"},
                {"field":"w","name":"io.debezium.time.MicroTimestamp"}]}]},"payload":{"op":"c","after":{"v":1,"w":2}}}"#,
            ),
            ("canal-json", r#"{"type":"UPDATE","es":7,"mysqlType":{"id":"int"},"data":[{"id":"1"}],"old":[{"id":"2"}]}"#),
            ("maxwell-json", r#"{"type":"update","ts":7,"data":{"id":1},"old":{"id":2}}"#),
        ][..]),
        position: prop::sample::Index,
        word in prop::sample::select(&[
            "null", "[]", "{}", "\"\"", "\"é\\n\"", "-1", "1e99", "9223372036854775807", "-9223372036854775808",
        ][..]),
    ) {
        let is_mark = |char| "{}[]:,".contains(char);
        let mut words: Vec<_> = message.split_inclusive(is_mark).map(str::to_owned).collect();
        let replaced = position.get_mut(&mut words);
        *replaced = word.to_owned() + replaced.trim_start_matches(|char| !is_mark(char));
        let read = topic(Changelog::named(name).unwrap(), &[(None, &words.concat())]);
        prop_assert!(read.len() <= 1, "{:?}", read);
    }

    #[test]
    fn base64_decimals_agree_with_native_integers(number: i128, dropped_bits in 0..128u32) {
        let number = number >> dropped_bits;
        let value = format!("{:?}", STANDARD.encode(number.to_be_bytes()));
        prop_assert_eq!(debezium_value(&decimal_schema(0), &value), number.to_string());
    }
}
