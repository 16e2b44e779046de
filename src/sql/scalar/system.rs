//! The functions that tools call to learn about the server: their names and signatures.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::lit;

use super::functions::{SERVER_VERSION, typed};
use super::inquiry::{Guarded, Inquiry};
use super::kernel::Kernel;
use super::plain::{Plain, plain};
use super::term::{Term, no_function};
use super::text::each_row;
use crate::sql::parameters::{ROLE, is_custom_setting, setting_id};
use crate::types::PgType::{self, Bool, Int4, Int8, Name, Oid, Text};
use crate::types::{Reg, Result, Tz};

const CLASS: PgType = PgType::Reg(Reg::Class);

/// The first argument. The others stay in the plan, since one may be what makes it an aggregate.
const FIRST: Plain = plain!("first", |args, _| Ok(Arc::clone(&args[0])));

/// Plans a system function, if `name` is one.
pub fn plan(name: &str, args: &[Term]) -> Result<Option<Term>> {
    let find = |kind| {
        (
            Inquiry::Find {
                kind,
                or_null: true,
            },
            &[Text][..],
            0,
            PgType::Reg(kind),
        )
    };
    let (inquiry, types, optional, result): (_, &[_], _, _) = match (name, args) {
        ("current_schema", _) => (Inquiry::CurrentSchema, &[], 0, Name),
        ("current_schemas", _) => (Inquiry::CurrentSchemas, &[Bool], 0, Name.array()?),
        ("current_user" | "current_role" | "user", []) => {
            return Ok(Some(Term::parameter(ROLE.into(), Some(Name))));
        }
        ("session_user", _) => (Inquiry::SessionUser, &[], 0, Name),
        ("pg_my_temp_schema", _) => (Inquiry::TemporarySchema, &[], 0, Oid),
        ("pg_backend_pid", _) => (Inquiry::BackendPid, &[], 0, Int4),
        ("current_setting", _) if let Some(id) = custom_setting(args) => {
            return Ok(Some(Term::parameter(id, Some(Text))));
        }
        ("current_setting", _) => (Inquiry::Setting, &[Text, Bool], 1, Text),
        ("set_config", _) => (Inquiry::SetConfig, &[Text, Text, Bool], 0, Text),
        ("pg_is_in_recovery", _) => (Inquiry::InRecovery, &[], 0, Bool),
        ("pg_promote", _) => (Inquiry::Promote, &[], 0, Bool),
        ("to_regclass", _) => find(Reg::Class),
        ("to_regtype", _) => find(Reg::Type),
        ("to_regproc", _) => find(Reg::Proc),
        ("to_regnamespace", _) => find(Reg::Namespace),
        ("to_regrole", _) => find(Reg::Role),
        ("pg_table_is_visible", _) => (Inquiry::IsVisible(Reg::Class), &[Oid], 0, Bool),
        ("pg_type_is_visible", _) => (Inquiry::IsVisible(Reg::Type), &[Oid], 0, Bool),
        ("pg_function_is_visible", _) => (Inquiry::IsVisible(Reg::Proc), &[Oid], 0, Bool),
        ("format_type", _) => (Inquiry::FormatType, &[Oid, Int4], 0, Text),
        ("pg_get_userbyid", _) => (Inquiry::UserName, &[Oid], 0, Name),
        ("obj_description", _) => (Inquiry::Comment, &[Oid, Text], 1, Text),
        ("shobj_description", _) => (Inquiry::Comment, &[Oid, Text], 0, Text),
        ("col_description", _) => (Inquiry::ColumnComment, &[Oid, Int4], 0, Text),
        ("pg_get_constraintdef", _) => (Inquiry::ConstraintDefinition, &[Oid, Bool], 1, Text),
        ("pg_get_indexdef", _) => (Inquiry::IndexDefinition, &[Oid, Int4, Bool], 2, Text),
        ("pg_get_viewdef", [_, width]) if !width.fits(Bool) => {
            (Inquiry::ViewDefinition, &[CLASS, Int4], 0, Text)
        }
        ("pg_get_viewdef", _) => (Inquiry::ViewDefinition, &[CLASS, Bool], 1, Text),
        ("pg_table_size" | "pg_relation_size" | "pg_total_relation_size", _) => {
            (Inquiry::TableSize, &[CLASS], 0, Int8)
        }
        ("pg_database_size", [database]) if database.fits(Text) => {
            (Inquiry::DatabaseSize, &[Text], 0, Int8)
        }
        ("pg_database_size", _) => (Inquiry::DatabaseSize, &[Oid], 0, Int8),
        ("has_table_privilege" | "has_any_column_privilege", _) => {
            return privilege(name, args, Guarded::Relation, 0);
        }
        ("has_column_privilege", _) => return privilege(name, args, Guarded::Relation, 1),
        ("has_schema_privilege", _) => return privilege(name, args, Guarded::Schema, 0),
        ("has_database_privilege", _) => return privilege(name, args, Guarded::Database, 0),
        ("pg_has_role", _) => return privilege(name, args, Guarded::Role, 0),
        ("row_security_active", _) => (Inquiry::RowSecurity, &[CLASS], 0, Bool),
        _ => return fixed(name, args),
    };
    Ok(Some(
        inquiry.call(typed(name, args, types, optional)?, result),
    ))
}

/// The placeholder for `current_setting` of a custom setting that is named by a constant. A plan
/// with one is kept whole, which is what lets one login serve many tenants at full speed.
fn custom_setting(args: &[Term]) -> Option<String> {
    let name = args.first()?.as_literal()?.try_as_str()??;
    let or_null = match &args[1..] {
        [] => false,
        [flag] if let Some(&ScalarValue::Boolean(Some(flag))) = flag.as_literal() => flag,
        _ => return None,
    };
    is_custom_setting(name).then(|| setting_id(name, or_null))
}

/// `has_..._privilege([user,] object, [column,] privilege)`. Naming what does not exist is an error.
fn privilege(name: &str, args: &[Term], on: Guarded, columns: usize) -> Result<Option<Term>> {
    let mut args = args.to_vec();
    match args.len().checked_sub(columns) {
        Some(2) => args.insert(0, Term::parameter(ROLE.into(), Some(Name))),
        Some(3) => {}
        _ => return Err(no_function(name, &args)),
    };
    let object = match on {
        Guarded::Relation => CLASS,
        Guarded::Schema => PgType::Reg(Reg::Namespace),
        Guarded::Database | Guarded::Role => Text,
    };
    let args = args.into_iter().zip([Text, object, Text, Text]);
    let args = args.map(|(arg, to)| arg.cast(to, Tz::UTC));
    Ok(Some(
        Inquiry::Privilege(on).call(args.collect::<Result<_>>()?, Bool),
    ))
}

/// The functions whose answers depend on nothing but their arguments.
fn fixed(name: &str, args: &[Term]) -> Result<Option<Term>> {
    let text = |text: &str, pg_type| Term::new(Term::text(text).expr, pg_type);
    let truth = |value| Term::boolean(lit(value));
    let (value, types, optional): (_, &[_], _) = match (name, args) {
        ("version", _) => (Term::text(format!("PostgreSQL {SERVER_VERSION}")), &[], 0),
        ("current_database" | "current_catalog", _) => (text("orthant", Name), &[], 0),
        ("pg_client_encoding" | "getdatabaseencoding", _) => (text("UTF8", Name), &[], 0),
        // No function takes such a lock, so there is none to release.
        ("pg_advisory_unlock_all", _) => (text("", PgType::Void), &[], 0),
        // A session sees no temporary schema but its own, and there are no publications.
        ("pg_is_other_temp_schema", _) => (truth(false), &[Oid], 0),
        ("pg_relation_is_publishable", _) => (truth(false), &[CLASS], 0),
        // These kinds of object are all in pg_catalog, which is always searched.
        ("pg_collation_is_visible" | "pg_opclass_is_visible", _) => (truth(true), &[Oid], 0),
        ("pg_tablespace_location", _) => (Term::text(""), &[Oid], 0),
        ("pg_indexes_size", _) => (Term::new(lit(0i64), Int8), &[CLASS], 0),
        // There are no objects of these kinds, and NULL is the answer for one that does not exist.
        ("pg_get_serial_sequence", _) => (Term::null(Text)?, &[Text, Text], 0),
        ("pg_get_ruledef" | "pg_get_triggerdef", _) => (Term::null(Text)?, &[Oid, Bool], 1),
        (
            "pg_get_function_result"
            | "pg_get_function_arguments"
            | "pg_get_partkeydef"
            | "pg_get_statisticsobjdef_columns",
            _,
        ) => (Term::null(Text)?, &[Oid], 0),
        // The catalog keeps an expression as its SQL.
        ("pg_get_expr", _) => {
            return Ok(Some(
                FIRST.call(typed(name, args, &[Text, Oid, Bool], 1)?, Text),
            ));
        }
        ("pg_typeof", [value]) => {
            let (oid, kind) = (
                value.pg_type.map_or(705, PgType::oid),
                PgType::Reg(Reg::Type),
            );
            let held = text(&Reg::hold(oid, Some(&value.type_name())), kind);
            return Ok(Some(FIRST.call(vec![held, value.clone().or_text()?], kind)));
        }
        ("pg_encoding_to_char", _) => {
            let kernel = plain!("pg_encoding_to_char", |args, _| {
                let numbers = args[0].as_primitive::<Int64Type>();
                each_row(args, |row| {
                    Ok(if numbers.value(row) == 6 { "UTF8" } else { "" })
                })
            });
            return Ok(Some(kernel.call(typed(name, args, &[Int8], 0)?, Name)));
        }
        ("pg_size_pretty", [size]) if size.fits(PgType::AnyNumeric) => {
            let size = size.clone().cast(Int8, Tz::UTC)?;
            return Ok(Some(
                plain!("pg_size_pretty", pretty_size).call(vec![size], Text),
            ));
        }
        _ => return Ok(None),
    };
    let (result, mut args) = (value.type_or_text(), typed(name, args, types, optional)?);
    args.insert(0, value);
    Ok(Some(FIRST.call(args, result)))
}

/// A size in the first unit in which it is below 10,240.
fn pretty_size(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let sizes = args[0].as_primitive::<Int64Type>();
    each_row(args, |row| {
        let bytes = i128::from(sizes.value(row));
        let rounded = |step: usize| (bytes.abs() * 2 / (1 << (10 * step)) + 1) / 2;
        let step = (0..5).find(|step| rounded(*step) < 10_240).unwrap_or(5);
        let unit = ["bytes", "kB", "MB", "GB", "TB", "PB"][step];
        Ok(format!("{} {unit}", rounded(step) * bytes.signum()))
    })
}
