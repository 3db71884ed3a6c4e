//! The vault over time, on a clock that the tests set.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod home;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use maskgate_rules::{Canonical, Filter, KnownValues, Permit, Persona, Rules, Texts, TokenId};
use maskgate_schemas::Record;
use maskgate_store::{Attempt, Entry, Error, Minted, Minting, ScopeName, Store, Use};

use self::home::Home;

const VALUE: &str = "qt@example.test";

fn day(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * (20_000 + number))
}

fn scope_name() -> ScopeName {
    ScopeName {
        agent: "support".parse().unwrap(),
        recipient: "llm".parse().unwrap(),
        subject: None,
        conversation: None,
        is_agents: false,
    }
}

async fn open(home: &Home) -> Store {
    home.open(Use::Exchanges).await
}

async fn mask_as(store: &Store, persona: &str, value: &str, now: Timestamp) -> Result<Arc<Entry>, Error> {
    let snapshot = store.fresh_snapshot().await?;
    let scope = snapshot.scope(&scope_name()).await?;
    let rules = Rules::new(KnownValues::from_iter([]), &[], Vec::new()).unwrap();
    let findings = rules.inspect(Texts::of(value)).sight(&[], &Filter::with_capacity(0)).resolve(&[]);
    let mut decision =
        findings.decide(&Persona::built_in().unwrap()[persona], &Permit::for_nobody()).ok().unwrap();
    let minting = Minting { scope: &scope, alias_scope: Some(&scope), spelt: &[], numbers: &[], now };
    let Minted { entries, pending } = snapshot.mint(&minting, &mut decision).await?;
    snapshot.attest(Box::default(), Some(&scope), pending, Attempt::Again).await?;
    Ok(entries[0].clone().unwrap())
}

async fn mask(store: &Store, value: &str, now: Timestamp) -> Result<TokenId, Error> {
    Ok(mask_as(store, "assistant", value, now).await?.token)
}

async fn restore(store: &Store, token: TokenId, now: Timestamp) -> Option<String> {
    let snapshot = store.snapshot();
    let entries = snapshot
        .entries(&snapshot.scope(&scope_name()).await.unwrap(), [token].into_iter(), now)
        .await
        .unwrap();
    entries.get(&token).map(|entry| entry.value.reveal().to_owned())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_lives_for_thirty_days_from_its_last_use() {
    let home = Home::new().await;
    let store = open(&home).await;
    let token = mask(&store, VALUE, day(0)).await.unwrap();

    assert_eq!(restore(&store, token, day(30)).await.as_deref(), Some(VALUE));
    assert_eq!(store.sweep(day(60)).await.unwrap(), 0);
    assert_eq!(restore(&store, token, day(61)).await, None);
    assert_eq!(store.sweep(day(61)).await.unwrap(), 1);
    assert_eq!(mask(&store, VALUE, day(62)).await.unwrap(), token);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_alias_is_never_swept() {
    let home = Home::new().await;
    let store = open(&home).await;
    let alias = mask_as(&store, "partner", VALUE, day(0)).await.unwrap().alias.clone().unwrap();

    assert_eq!(store.sweep(day(10_000)).await.unwrap(), 0);
    let snapshot = store.snapshot();
    let stored =
        snapshot.aliased(&snapshot.scope(&scope_name()).await.unwrap(), &[alias.form]).await.unwrap();
    assert_eq!(stored[0][0].value.reveal(), VALUE);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_value_whose_token_is_taken_is_refused_and_the_first_still_restores() {
    let home = Home::on_sqlite();
    let token = mask(&open(&home).await, VALUE, day(0)).await.unwrap();
    // No two values are known to collide, so the stored entry is given another kind instead.
    let database = rusqlite::Connection::open(home.folder.path().join("maskgate.db")).unwrap();
    database.execute("UPDATE entries SET kind = 'account'", []).unwrap();
    let store = open(&home).await;

    assert!(matches!(mask(&store, VALUE, day(0)).await, Err(Error::Collision)));
    assert_eq!(restore(&store, token, day(0)).await.as_deref(), Some(VALUE));
}

#[tokio::test]
async fn exchanges_that_are_ready_together_share_a_sync() {
    let home = Home::on_sqlite();
    let store = open(&home).await;
    let log_size = || std::fs::metadata(home.folder.path().join("maskgate.db-wal")).unwrap().len();
    let before = log_size();
    store.append(Record::default()).await.unwrap();
    let for_one = log_size() - before;

    let appends: tokio::task::JoinSet<_> = (0..20)
        .map(|_| store.clone())
        .map(|store| async move { store.append(Record::default()).await })
        .collect();
    assert!(appends.join_all().await.iter().all(Result::is_ok));

    // Each commit writes every page that it touches again.
    assert!(log_size() - before < 5 * for_one);
}

#[tokio::test]
async fn a_state_of_a_later_format_is_not_opened() {
    let home = Home::on_sqlite();
    open(&home).await;
    rusqlite::Connection::open(home.folder.path().join("maskgate.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();

    assert!(matches!(Store::open(home.folder.path(), None, Use::Commands).await, Err(Error::Newer(99))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_learns_every_value_of_a_vault_that_several_threads_read() {
    let home = Home::on_sqlite();
    let values = ["first@example.test", "second@example.test", "third@example.test"];
    for value in values {
        mask(&open(&home).await, value, day(0)).await.unwrap();
        // As if this many entries had been written since, and had expired.
        let database = rusqlite::Connection::open(home.folder.path().join("maskgate.db")).unwrap();
        database.execute("UPDATE logs SET entries = entries + 99999", []).unwrap();
    }
    let store = open(&home).await;

    assert_eq!(values.map(|value| store.filters().known.may_hold(&Canonical::of(value))), [true; 3]);
}
