//! A household over time, on a clock that the tests set.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod home;

use jiff::{SignedDuration, Timestamp};
use maskgate_rules::household::{Admitted, Erasing};
use maskgate_schemas::household::{Derivation, Retention};
use maskgate_store::{Actor, Call, Store, Use};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::home::Home;

const RETENTION: Retention =
    Retention { facets_days: Some(90), incidents_days: Some(30), erasure_window_days: 1 };
const SECOND: SignedDuration = SignedDuration::from_secs(1);

fn day(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * (20_000 + number))
}

fn call(now: Timestamp, key: Option<&str>) -> Call {
    let actor = Actor { operator: None, link: None, policy: String::new(), notifies: false };
    Call { actor, now, idempotency_key: key.map(Into::into) }
}

fn parsed<T: DeserializeOwned>(document: Value) -> T {
    serde_json::from_value(document).unwrap()
}

fn facet(name: &str, value: Value, valid_for: Option<&str>) -> Admitted {
    let facet = json!({
        "id": name, "facet": format!("cw.facet.{name}"), "subject": "household", "value": value, "validFor": valid_for,
        "source": {"kind": "declared"}, "observedAt": day(0), "privacy": "secret",
    });
    Admitted::facets(vec![parsed(facet)]).unwrap()
}

fn packaging() -> Admitted {
    facet("commerce.packaging", json!({"packaging": ["paper"]}), Some("P10D"))
}

/// On day 0, it has a facet for ten days, one without an end of its own, and an incident.
async fn furnished(home: &Home) -> Store {
    let store = home.open(Use::Exchanges).await;
    let incident = json!({"id": "spill", "date": "2020-01-01", "category": "cw.incident.spill", "involved": [], "resolved": true});
    for admitted in
        [packaging(), facet("self.warranty", json!(2), None), Admitted::incident(parsed(incident)).unwrap()]
    {
        store.keep_in_household(admitted, call(day(0), None)).await.unwrap();
    }
    store
}

async fn readable(store: &Store, now: Timestamp) -> usize {
    let household = store.fresh_snapshot().await.unwrap().household().await.unwrap();
    let context = household.context(Vec::new(), RETENTION, now);
    context.facets.len() + context.incidents.len()
}

async fn derive(store: &Store, now: Timestamp) -> Derivation {
    let request = parsed(json!({"recipientRole": "grocer", "purpose": "p"}));
    store.derive(request, false, RETENTION, call(now, None)).await.unwrap()
}

fn sealed_rows(home: &Home) -> Vec<Vec<u8>> {
    let database = rusqlite::Connection::open(home.folder.path().join("maskgate.db")).unwrap();
    let mut rows = database.prepare("SELECT sealed FROM household WHERE sort <> 'erasure'").unwrap();
    rows.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn on_disk(home: &Home, rows: &[Vec<u8>]) -> usize {
    let files =
        ["maskgate.db", "maskgate.db-wal"].map(|name| std::fs::read(home.folder.path().join(name)).unwrap());
    rows.iter()
        .filter(|row| files.iter().any(|file| file.windows(row.len()).any(|part| part == *row)))
        .count()
}

#[tokio::test]
async fn each_item_is_unreadable_from_its_expiry_and_is_then_deleted() {
    let home = Home::on_sqlite();
    let store = furnished(&home).await;
    let (rows, expire) =
        (sealed_rows(&home), |now| store.expire_household(RETENTION, now, call(now, None).actor));
    for (end, left) in [(day(10), 2), (day(30), 1), (day(90), 0)] {
        assert_eq!(
            (readable(&store, end - SECOND).await, expire(end - SECOND).await.unwrap()),
            (left + 1, 0)
        );
        assert_eq!((readable(&store, end).await, on_disk(&home, &rows)), (left, left + 1));
        assert_eq!((expire(end).await.unwrap(), on_disk(&home, &rows)), (1, left));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_constraint_ends_with_its_facet_and_a_disclosure_with_its_grant() {
    let home = Home::new().await;
    let store = furnished(&home).await;
    let consent = json!({
        "id": "cg-1", "grantedBy": "owner", "scope": {"families": ["self"]}, "recipientRole": "grocer", "purpose": "p",
        "grantedAt": day(1), "expiresAt": day(20), "withdrawable": true,
    });
    store.give_for_household(parsed(consent), call(day(0), None)).await.unwrap();
    for (now, valid_to, disclosed) in [
        (day(0), Some(day(1)), 0),
        (day(10) - SECOND, Some(day(10)), 1),
        (day(10), None, 1),
        (day(20) - SECOND, None, 1),
        (day(20), None, 0),
    ] {
        let derived = derive(&store, now).await;
        assert_eq!(
            (derived.constraints.first().and_then(|one| one.valid_to), derived.disclosed.len()),
            (valid_to, disclosed)
        );
    }
}

#[tokio::test]
async fn an_erasure_is_complete_on_disk_and_in_another_process_within_its_window() {
    for (erasing, left) in [(Erasing::All, 0), (Erasing::Facets, 1)] {
        let home = Home::on_sqlite();
        let (store, other) = (furnished(&home).await, home.open(Use::Commands).await);
        let rows = sealed_rows(&home);
        assert_eq!((readable(&store, day(1)).await, on_disk(&home, &rows)), (3, 3));

        let entry = other.erase_in_household(erasing, call(day(2), None)).await.unwrap();
        assert_eq!((entry.requested_at, entry.completed_at), (day(2), day(2)));
        assert_eq!((on_disk(&home, &rows), readable(&store, day(2)).await), (left, left));
        assert!(derive(&store, day(2)).await.constraints.is_empty());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idempotency_key_counts_for_a_day() {
    let home = Home::new().await;
    let store = home.open(Use::Exchanges).await;
    let put = async |now| {
        store.keep_in_household(packaging(), call(now, Some("one-and-the-same"))).await.unwrap();
        readable(&store, now).await
    };
    assert_eq!(put(day(0)).await, 1);
    store.erase_in_household(Erasing::All, call(day(0), None)).await.unwrap();
    assert_eq!((put(day(1) - SECOND).await, put(day(1)).await), (0, 1));
}
