//! Edits the configuration for a command, keeping its comments and layout.

use std::{fs, io::Write, sync::Arc};

use anyhow::{Context, bail};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::{Places, output};
use crate::{
    acts::Acts,
    boundary,
    config::{self, Secrets},
};

/// Applies `change`, saves the file only if it is then valid, and has running gateways load it.
pub async fn edit(
    places: &Places,
    change: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let acts = places.acts().await?;
    let path = fs::canonicalize(places.config()?)?;
    let folder = path.parent().context("the configuration is in no folder")?;
    // The file itself is replaced, so two commands take turns by a lock on its folder.
    let _only_editor = maskgate_store::lock_folder(folder)?;
    let mut document: DocumentMut = fs::read_to_string(&path)?.parse()?;
    change(&mut document)?;
    let text = document.to_string();
    let policy = config::compile(&text, &places.config()?, Secrets::Optional)
        .and_then(|policy| boundary::check_edit(&policy, &acts.policy).map(|()| policy))
        .context("the configuration was left as it is")?;

    output::replace(&path, |file| Ok(file.write_all(text.as_bytes())?))?;
    let acts = Acts { policy: Arc::new(policy.published(&acts.store)?), ..acts };
    acts.store
        .change_policy(acts.actor())
        .await
        .context("the file is saved, but a running gateway needs a restart to load it")?;
    if let Err(error) = boundary::check(&acts.policy) {
        eprintln!("maskgate: exchanges are now refused, because {error:#}");
    }
    Ok(())
}

/// Adds `[group.name]`.
pub fn add(document: &mut DocumentMut, group: &str, name: &str, table: Table) -> anyhow::Result<()> {
    let members = members(document, group)?;
    if members.contains_key(name) {
        bail!("`{name}` is already among the {group}");
    }
    members.insert(name, Item::Table(table));
    Ok(())
}

pub fn remove(document: &mut DocumentMut, group: &str, name: &str) -> anyhow::Result<()> {
    members(document, group)?
        .remove(name)
        .map(drop)
        .with_context(|| format!("`{name}` is not among the {group}"))
}

pub fn members<'d>(document: &'d mut DocumentMut, group: &str) -> anyhow::Result<&'d mut dyn TableLike> {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    document
        .entry(group)
        .or_insert(Item::Table(implicit))
        .as_table_like_mut()
        .with_context(|| format!("`{group}` is not a table"))
}

pub fn member<'d>(
    document: &'d mut DocumentMut,
    group: &str,
    name: &str,
) -> anyhow::Result<&'d mut dyn TableLike> {
    members(document, group)?
        .get_mut(name)
        .and_then(Item::as_table_like_mut)
        .with_context(|| format!("`{name}` is not among the {group}"))
}

/// Adds those of `items` that the list under `key` lacks.
pub fn extend(table: &mut dyn TableLike, key: &str, items: impl IntoIterator<Item = impl ToString>) {
    for item in items.into_iter().map(|item| item.to_string()) {
        let list = table.entry(key).or_insert(toml_edit::value(Array::new())).as_array_mut();
        list.filter(|list| list.iter().all(|listed| listed.as_str() != Some(&item)))
            .into_iter()
            .for_each(|list| list.push(&item));
    }
}
