//! The rows of the `household` table.

use maskgate_rules::household::{Fault, Household, Item, Kept};

use crate::{
    Error,
    crypto::{Digest, SEAL_OVERHEAD, random},
    database::Connection,
    keys::Keys,
    parties::Party,
    writer::Transaction,
};

/// Of all facets, and of all incidents. Each process holds them in memory.
const MAX_BYTES: usize = 1 << 20;
/// The log forgets erasures before these.
const MAX_ERASURES: usize = 1000;

pub(super) fn load(connection: &Connection, keys: &Keys) -> Result<Household, Error> {
    let sql = format!("{} ORDER BY place", Party::with_rows_of("household", "digest"));
    let rows = connection.all(&sql, [], |row| Party::open_row::<Kept>(row, keys))?;
    let owner = rows.first().map(|(party, _)| party.pseudonym.clone());
    Ok(Household::new(owner, rows.into_iter().map(|(_, kept)| kept).collect()))
}

/// Fails if one of `all`, which are of this `sort`, may not replace what has its id, or they do not fit.
pub(super) fn check(tx: &Transaction<'_>, sort: &str, all: &[Kept]) -> Result<(), Error> {
    let (keys, select) = (&tx.shared.keys, Party::with_rows_of("household", "digest"));
    let sql = "SELECT CAST(coalesce(sum(length(sealed)), 0) AS BIGINT) FROM household WHERE sort = ?";
    let mut bytes: usize = tx.one(sql, [sort], |row| row.get(0))?.unwrap_or(0);
    for (index, new) in all.iter().enumerate() {
        bytes += size(new)?;
        let sql = format!("{select} WHERE household.digest = ?");
        if let Some((_, old)) =
            tx.one(&sql, [digest(keys, &new.item)?], |row| Party::open_row::<Kept>(row, keys))?
        {
            new.item.may_replace(&old.item).map_err(Fault::at(index))?;
            bytes = bytes.saturating_sub(size(&old)?);
        }
    }
    if bytes > MAX_BYTES { Err(Error::Full(format!("{} MiB of {sort}s", MAX_BYTES >> 20))) } else { Ok(()) }
}

pub(super) fn put(tx: &Transaction<'_>, party: &Party, kept: &Kept) -> Result<(), Error> {
    let digest = digest(&tx.shared.keys, &kept.item)?;
    let sql = "INSERT INTO household VALUES (?, ?, ?, (SELECT coalesce(max(place), 0) + 1 FROM household), ?)
               ON CONFLICT (digest) DO UPDATE SET sealed = excluded.sealed";
    tx.run(sql, (digest, party.digest, kept.item.sort(), party.seal_key()?.seal_json(&digest, kept)?))
        .map(drop)
}

pub(super) fn delete(tx: &Transaction<'_>, item: &Item) -> Result<Digest, Error> {
    let digest = digest(&tx.shared.keys, item)?;
    tx.run("DELETE FROM household WHERE digest = ?", [digest]).map(|_| digest)
}

pub(super) fn trim_log(tx: &Transaction<'_>) -> Result<(), Error> {
    let sql = "DELETE FROM household WHERE sort = 'erasure'
               AND place NOT IN (SELECT place FROM household WHERE sort = 'erasure' ORDER BY place DESC LIMIT ?)";
    tx.run(sql, [MAX_ERASURES]).map(drop)
}

fn size(kept: &Kept) -> Result<usize, Error> {
    Ok(serde_json::to_vec(kept)?.len() + SEAL_OVERHEAD)
}

/// A line of the log has no id, and is never looked up.
fn digest(keys: &Keys, item: &Item) -> Result<Digest, Error> {
    item.id()
        .map_or_else(random, |id| Ok(keys.digest(&[b"household", item.sort().as_bytes(), id.as_bytes()])))
}
