//! Cuts one table's rows into conditions that several connections can read at once, and names
//! tables by pattern.

use lalian_core::engine::error::quoted;
use lalian_core::{Result, refuse};

use super::column::{Decoding, SourceColumn, SourceKind};
use super::session::Session;

/// At most `parts` conditions on `column` that take each row exactly once, those with NULL too.
/// `bounds` is the query for its least and greatest value.
///
/// The outer ranges are open, so rows that arrive meanwhile are not lost. An integer is cut by its
/// values, and any other type by a checksum, since ranges of strings overlap under a collation that
/// ignores case.
pub fn split(
    session: &mut Session,
    column: &str,
    bounds: &str,
    parts: usize,
) -> Result<Vec<String>> {
    let bounds: mysql::Row = session.row(bounds)?;
    let is_integer =
        SourceColumn::of(&bounds.columns_ref()[0], Decoding::default()).kind == SourceKind::Integer;
    let bound = |at| bounds.get_opt::<i128, usize>(at).and_then(Result::ok);
    let (true, Some(least), Some(greatest)) = (is_integer, bound(0), bound(1)) else {
        return Ok((0..parts)
            .map(|part| format!("coalesce(crc32({column}), 0) % {parts} = {part}"))
            .collect());
    };
    let span = greatest - least + 1;
    let parts = parts as i128;
    let cuts: Vec<i128> = (1..parts.min(span))
        .map(|part| least + span * part / parts.min(span))
        .collect();
    let (Some(first), Some(last)) = (cuts.first(), cuts.last()) else {
        return Ok(vec!["1 = 1".to_owned()]);
    };
    let between = cuts
        .windows(2)
        .map(|pair| format!("{column} >= {} and {column} < {}", pair[0], pair[1]));
    Ok([format!("({column} < {first} or {column} is null)")]
        .into_iter()
        .chain(between)
        .chain([format!("{column} >= {last}")])
        .collect())
}

/// The names that `order_[00-63]` stands for. Several ranges multiply, and a first number's zeros
/// set the width.
pub fn expand(pattern: &str) -> Result<Vec<String>> {
    const MOST: u64 = 100_000;
    const LONGEST_PATTERN: usize = 1000;
    let range = pattern.split_once('[').and_then(|(head, rest)| {
        let (inside, tail) = rest.split_once(']')?;
        let (first, last) = inside.split_once('-')?;
        Some((
            head,
            first.len(),
            first.parse::<u32>().ok()?,
            last.parse::<u32>().ok()?,
            tail,
        ))
    });
    let (Some((head, width, first, last, tail)), ..LONGEST_PATTERN) = (range, pattern.len()) else {
        return Ok(vec![pattern.to_owned()]);
    };
    let numbers = first.min(last)..=first.max(last);
    let tails = expand(tail)?;
    if (u64::from(first.abs_diff(last)) + 1) * tails.len() as u64 > MOST {
        refuse!(
            Limit,
            "{pattern} names more than {most} tables",
            pattern = quoted(pattern),
            most = MOST
        );
    }
    Ok(numbers
        .flat_map(|number| {
            tails
                .iter()
                .map(move |tail| format!("{head}{number:0width$}{tail}"))
        })
        .collect())
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn patterns_expand_to_names() {
        assert_eq!(
            expand("order_[08-10]").unwrap(),
            ["order_08", "order_09", "order_10"]
        );
        assert_eq!(
            expand("db[0-1].t[9-10]x").unwrap(),
            ["db0.t9x", "db0.t10x", "db1.t9x", "db1.t10x"]
        );
        assert_eq!(expand("odd[name]").unwrap(), ["odd[name]"]);
        assert!(expand("t[0-999][0-999]").is_err());
    }
}
