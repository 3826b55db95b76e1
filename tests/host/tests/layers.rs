//! Imports point one way: within each crate, and down the authenticator's layers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// From the top.
const LAYERS: [&str; 7] = [
    "dispatch", "command", "policy", "vault", "keys", "wire", "platform",
];

/// A source file's module path, and the paths within its crate that it names.
struct Module {
    path: Vec<String>,
    uses: Vec<Vec<String>>,
    code: String,
}

fn crates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates")
}

/// The paths in the `use` tree or the expression at the start of `text`, and the text after it.
fn paths(text: &str) -> (Vec<Vec<String>>, &str) {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut all = vec![];
        loop {
            let (some, after) = paths(rest);
            all.extend(some.into_iter().filter(|path| path != &[""]));
            let end = after.find([',', '}']).unwrap();
            rest = &after[end + 1..];
            if after[end..].starts_with('}') {
                return (all, rest);
            }
        }
    }
    let end = text.find(|it: char| !it.is_alphanumeric() && it != '_');
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![vec![]], rest), paths);
    let join = |tail| [vec![name.to_owned()], tail].concat();
    (tails.into_iter().map(join).collect(), rest)
}

fn module(path: Vec<String>, source: &str) -> Module {
    let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = product.lines().map(|it| it.split("//").next().unwrap());
    let code = lines.collect::<Vec<_>>().join("\n");
    let starts = code
        .match_indices("crate::")
        .chain(code.match_indices("super::"));
    let absolute = |relative: Vec<String>| {
        let ups = relative.iter().take_while(|&it| it == "super").count();
        match ups {
            0 => relative[1..].to_vec(),
            _ => [&path[..path.len().saturating_sub(ups)], &relative[ups..]].concat(),
        }
    };
    let uses = starts
        .filter(|&(at, _)| !code[..at].ends_with("::"))
        .flat_map(|(at, _)| paths(&code[at..]).0)
        .map(absolute)
        .collect();
    Module { path, uses, code }
}

fn modules(folder: &Path, above: &[String]) -> Vec<Module> {
    let entries = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let read = |entry: PathBuf| {
        let name = entry.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = (name != "mod" && name != "lib").then_some(name);
        let path: Vec<_> = above.iter().cloned().chain(own).collect();
        match entry.extension() {
            None => modules(&entry, &path),
            Some(it) if it == "rs" => vec![module(path, &fs::read_to_string(entry).unwrap())],
            Some(_) => vec![],
        }
    };
    entries.flat_map(read).collect()
}

/// Which top-level modules each one uses. What the crate's root re-exports counts as its source's.
fn graph(modules: &[Module]) -> BTreeMap<String, BTreeSet<String>> {
    let root = modules.iter().find(|it| it.path.is_empty()).unwrap();
    let exports = root.code.split("use ").skip(1).flat_map(|it| paths(it).0);
    let source: BTreeMap<_, _> = exports
        .map(|path| (path[path.len() - 1].clone(), path[0].clone()))
        .collect();
    let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
    for module in modules.iter().filter(|it| !it.path.is_empty()) {
        let used = module.uses.iter().filter_map(|it| it.first());
        let used = used.map(|it| source.get(it).unwrap_or(it));
        let others = used.filter(|&it| *it != module.path[0]).cloned();
        graph
            .entry(module.path[0].clone())
            .or_default()
            .extend(others);
    }
    graph
}

/// The modules that are in a circle, or that use one.
fn tangled(modules: &[Module]) -> Vec<String> {
    let mut left = graph(modules);
    while let Some(leaf) =
        (left.keys()).find(|&it| !left[it].iter().any(|it| left.contains_key(it)))
    {
        left.remove(&leaf.clone());
    }
    left.into_keys().collect()
}

#[test]
fn a_circle_is_found_through_groups_parents_and_reexports() {
    let file = |path: &[&str], source| module(path.iter().map(|&it| it.into()).collect(), source);
    let mut modules = vec![
        file(&[], "pub use c::{C, D};"),
        file(&["a"], "use crate::{x as y, b::{self, B},\n};"),
        file(&["b", "inner"], "fn f() { super::super::c::g() }"),
        file(&["c"], "// use crate::a;"),
    ];
    assert!(tangled(&modules).is_empty());
    modules.extend([
        file(&["c", "z"], "use crate::e;"),
        file(&["e"], "use crate::D;"),
    ]);
    assert_eq!(tangled(&modules), ["a", "b", "c", "e"]);
}

#[test]
fn no_crate_has_a_circle_among_its_top_level_modules() {
    let folders = fs::read_dir(crates()).unwrap().map(|it| it.unwrap().path());
    let circles: Vec<_> = folders
        .map(|folder| (tangled(&modules(&folder.join("src"), &[])), folder))
        .filter(|(modules, _)| !modules.is_empty())
        .collect();
    assert!(circles.is_empty(), "{circles:?}");
}

#[test]
fn each_layer_of_the_authenticator_knows_only_what_it_should() {
    let modules = modules(&crates().join("authenticator/src"), &[]);
    for (layer, used) in graph(&modules) {
        let depth = LAYERS.iter().position(|&it| it == layer).expect(&layer);
        let below = |it: &String| LAYERS[depth + 1..].contains(&it.as_str());
        assert!(used.iter().all(below), "{layer} uses {used:?}");
    }
    let with_statuses = &["dispatch", "command", "policy", "keys", "wire"];
    let reserved: [(_, &[_]); 5] = [
        ("cbor", &["command", "wire"]),
        ("nestkey_store", &["vault", "platform"]),
        ("Status", with_statuses),
        ("status::", with_statuses),
        ("nestkey_ctaphid", &["dispatch", "wire"]),
    ];
    for Module { path, uses, code } in modules.iter().filter(|it| !it.path.is_empty()) {
        for (word, layers) in reserved {
            let allowed = layers.contains(&path[0].as_str());
            assert!(allowed || !code.contains(word), "{path:?} names {word}");
        }
        let in_commands = |it: &&Vec<String>| it[0] == "command" && it[1] != "shared";
        for other in uses
            .iter()
            .filter(in_commands)
            .filter(|_| path[0] == "command")
        {
            assert!(path.get(1) == other.get(1), "{path:?} uses {other:?}");
        }
    }
}
