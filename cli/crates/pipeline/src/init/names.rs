//! What names and comments say of a column, going by the habits of Chinese and English schemas.

use std::collections::HashSet;

use lalian_core::engine::table::folded;
use lalian_source::mysql::survey::ColumnFacts;

const CREATED: &str = "create created creation c crt add added insert inserted reg register \
                       registered submit 创建 添加 注册 录入 提交";
const MODIFIED: &str = "update updated upd modify modified modification mod m u change changed \
                        datachange edit edited operate operation oper op revise revised 更新 修改 \
                        编辑 操作 变更";
/// Steps in a record's life, each of which is stamped when it happens.
const EVENTS: &str = "pay paid payment deliver delivery delivered ship shipped receive received \
                      finish finished complete completed cancel canceled cancelled refund \
                      refunded close closed handle use used using audit review comment confirm \
                      delete deleted login callback";
const BEFORE: &str = "gmt last latest date time dt f sys db row 最后 最近";
const AFTER: &str = "timestamp datetime time date tm at on ts dt ms atms lasttime 时间 日期";
const SENSITIVE: &str = "password passwd pwd secret token salt phone mobile telephone email \
                         idcard idno identity passport bankcard cardno address birthday realname \
                         receivername openid 密码 密钥 手机 电话 邮箱 身份证 银行卡 姓名 生日";

fn squeezed(name: &str) -> String {
    folded(name).replace(['_', '-', ' '], "")
}

/// `gmt_create`, `createTime` and `last_updated_at` are one of the words among fillers.
fn is_one_of(words: &str, name: &str) -> bool {
    let name = squeezed(name);
    let or_none = |fillers: &'static str| fillers.split(' ').chain([""]);
    let mut cores = or_none(BEFORE)
        .filter_map(|filler| name.strip_prefix(filler))
        .flat_map(|rest| or_none(AFTER).filter_map(|filler| rest.strip_suffix(filler)));
    name.chars().count() > 1 && cores.any(|core| words.split(' ').any(|word| word == core))
}

pub fn is_named_a_time(column: &ColumnFacts) -> bool {
    let name = folded(&column.name);
    ["gmt", "time", "_date", "_at", "_on", "_ts", "时间"]
        .iter()
        .any(|word| name.contains(word))
}

pub fn is_named_created(column: &ColumnFacts) -> bool {
    is_one_of(CREATED, &column.name)
}

/// `order_date` goes with the key `order_id`.
pub fn is_named_for_key(column: &ColumnFacts, key: &str) -> bool {
    let key_name = squeezed(key);
    column.name != key
        && key_name
            .strip_suffix("id")
            .is_some_and(|word| !word.is_empty() && is_one_of(word, &column.name))
}

pub fn is_named_modified(column: &ColumnFacts) -> bool {
    is_one_of(MODIFIED, &column.name)
}

pub fn is_named_event(column: &ColumnFacts) -> bool {
    column.has_time_type && is_one_of(EVENTS, &column.name)
}

pub fn is_called_created(column: &ColumnFacts) -> bool {
    comment_has(
        column,
        &[
            "创建时间",
            "创建日期",
            "添加时间",
            "注册时间",
            "createtime",
            "createdat",
            "creationtime",
        ],
    )
}

pub fn is_called_modified(column: &ColumnFacts) -> bool {
    comment_has(
        column,
        &[
            "更新时间",
            "修改时间",
            "更新日期",
            "修改日期",
            "编辑时间",
            "变更时间",
            "updatetime",
            "updatedat",
            "lastupdate",
            "lastmodified",
            "modificationtime",
        ],
    )
}

fn comment_has(column: &ColumnFacts, phrases: &[&str]) -> bool {
    let comment = squeezed(&column.comment);
    phrases.iter().any(|phrase| comment.contains(phrase))
}

pub fn is_sensitive(column: &ColumnFacts) -> bool {
    let name = squeezed(&column.name);
    let forms = Vec::from_iter(
        ["", "number", "num", "hash", "no"]
            .iter()
            .filter_map(|filler| name.strip_suffix(filler)),
    );
    let is_in_comment = |word: &str| !word.is_ascii() && column.comment.contains(word);
    SENSITIVE
        .split(' ')
        .any(|word| forms.iter().any(|form| form.ends_with(word)) || is_in_comment(word))
}

/// A name for a table's folders that is not yet `taken`, even where letter case does not count.
pub fn free_name(pattern: &str, is_called_so: bool, taken: &mut HashSet<String>) -> String {
    let mut plain = pattern;
    if !is_called_so {
        plain = plain.rsplit('.').next().unwrap_or(plain);
        plain = plain
            .split_once('[')
            .map_or(plain, |(head, _)| head.trim_end_matches('_'));
    }
    let mut plain = plain.replace(
        |sign: char| "/\\[].".contains(sign) || sign.is_control(),
        "_",
    );
    if plain.is_empty() {
        plain.push_str("table");
    }
    let mut name = plain.clone();
    for number in 2.. {
        if taken.insert(name.to_lowercase()) {
            break;
        }
        name = format!("{plain}_{number}");
    }
    name
}
