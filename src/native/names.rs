//! Turns symbols into names that people know, and that stay the same from build to build.

use super::symbols::Alias;
use std::cmp::Reverse;

/// What GCC, Clang and BOLT append, after a dot, to the parts and copies of a function.
const SUFFIXES: [&str; 11] = [
    "cold",
    "warm",
    "part",
    "isra",
    "constprop",
    "specialized",
    "lto_priv",
    "localalias",
    "llvm",
    "__uniq",
    "__part",
];

/// The most public of an address's names: `free` and not `__libc_free` or `cfree`.
pub fn best<'a>(aliases: impl Iterator<Item = Alias<'a>>) -> Option<String> {
    let ranked = aliases.map(|alias| {
        let name = readable(&String::from_utf8_lossy(alias.name));
        let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
        ((Reverse(alias.start), !alias.exported, underscores, name.len()), name)
    });
    ranked.filter(|(_, name)| !name.is_empty()).min().map(|(_, name)| name)
}

fn readable(symbol: &str) -> String {
    let symbol = without_suffixes(symbol);
    // Rust's older symbols are valid C++ too, so Rust goes first. Its alternate form has no hashes.
    let rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    rust.or_else(|| cpp(symbol)).unwrap_or_else(|| symbol.to_owned())
}

fn cpp(symbol: &str) -> Option<String> {
    // Without the prefix, a C function called `f` would be read as the type `float`.
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok())??;
    parsed.demangle_with_options(&cpp_demangle::DemangleOptions::new().no_return_type()).ok()
}

/// Other dots stay: Go's names and Rust's have them.
fn without_suffixes(symbol: &str) -> &str {
    let mut name = symbol.split('@').next().unwrap_or(symbol);
    while let Some((rest, last)) = name.rsplit_once('.')
        && !rest.is_empty()
        && (SUFFIXES.contains(&last) || last.bytes().all(|byte| byte.is_ascii_digit()))
    {
        name = rest;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn parts_and_versions_fold_into_one_name() {
        for (symbol, name) in [
            ("collect.lto_priv.0.constprop.0.cold", "collect"),
            ("collect.part.0.isra.0", "collect"),
            ("collect.llvm.8123456789", "collect"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("runtime.mallocgc", "runtime.mallocgc"),
            ("f", "f"),
            ("_ZN5shape4areaEid.cold", "shape::area(int, double)"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"),
            ("_RNvCs1234_7mycrate3foo", "mycrate::foo"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_symbol_has_a_name(symbol in "(_Z|_ZN|_R|x)[0-9A-Za-z_.$@é]{0,40}") {
            prop_assert!(!readable(&symbol).is_empty() || symbol.starts_with('_'));
            prop_assert!(symbol.starts_with(without_suffixes(&symbol)));
        }
    }
}
