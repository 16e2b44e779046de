//! Answers the functions that ask about the catalog or the session.

use std::sync::{Arc, OnceLock};

use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;

use super::cell::array;
use super::class::{Class, Kind};
use super::constraints::{index_text, key_text};
use super::inventory::Inventory;
use super::names::{Names, missing};
use super::privileges::has_privilege;
use super::view::is_built_in;
use crate::catalog::Oid;
use crate::exec::Context;
use crate::exec::settings::Values;
use crate::sql::{self, Informant, Inquiry, quote_ident};
use crate::types::{PgType, Reg, Result};

impl Context {
    /// `plan`, with its inquiries put to this context.
    pub(in crate::exec) fn answer_inquiries(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        sql::bind_inquiries(plan, || {
            // A plan that holds the informant is not waiting for its own rows.
            let context = Self {
                awaited: Arc::default(),
                ..self.clone()
            };
            Arc::new(Answers {
                context,
                all: OnceLock::new(),
            })
        })
    }
}

struct Answers {
    context: Context,
    all: OnceLock<Arc<Inventory>>,
}

/// The arguments of one call.
struct Arguments<'a>(&'a [ScalarValue]);

impl Arguments<'_> {
    fn text(&self, at: usize) -> Option<&str> {
        self.0.get(at)?.try_as_str()?
    }

    fn is_true(&self, at: usize) -> bool {
        self.0.get(at) == Some(&true.into())
    }

    fn integer(&self, at: usize) -> Option<i32> {
        self.0.get(at)?.clone().try_into().ok()
    }

    /// The first, which is an `oid` or one of its kin.
    fn oid(&self) -> Option<u32> {
        match self.0.first()? {
            ScalarValue::Int64(oid) => oid.map(|oid| oid as u32),
            _ => self.text(0).map(|held| Reg::parts(held).0),
        }
    }
}

impl Informant for Answers {
    fn answer(&self, inquiry: Inquiry, args: &[ScalarValue]) -> Result<Option<String>> {
        let takes_nulls = matches!(inquiry, Inquiry::FormatType | Inquiry::SetConfig);
        if args
            .iter()
            .take(if takes_nulls { 1 } else { args.len() })
            .any(ScalarValue::is_null)
        {
            return Ok(None);
        }
        let (args, context) = (Arguments(args), &self.context);
        let name = args.text(0).unwrap_or_default();
        Ok(match inquiry {
            Inquiry::SessionUser => Some(context.settings.user().into()),
            Inquiry::Privilege(on) => {
                let [object, list] =
                    [1, args.0.len() - 1].map(|at| args.text(at).unwrap_or_default());
                has_privilege(context, name, on, object, list)?.map(|has| has.to_string())
            }
            Inquiry::RowSecurity => (args.oid()).map(|table| {
                context
                    .snapshot
                    .restricts(&context.actor, Oid(table))
                    .to_string()
            }),
            Inquiry::InRecovery => Some((!context.database.catalog.is_primary()).to_string()),
            Inquiry::Promote => {
                context.check_superuser("promote the server")?;
                tokio::task::block_in_place(|| context.database.promote())?;
                Some(true.to_string())
            }
            Inquiry::BackendPid => Some(context.process.to_string()),
            Inquiry::TemporarySchema => {
                Some(context.temporary_schema.map_or(0, |oid| oid.0).to_string())
            }
            Inquiry::CurrentSchema => self.path().next().map(Into::into),
            Inquiry::CurrentSchemas => {
                let temporary = context
                    .schemas()
                    .filter(|schema| schema.temporary)
                    .map(|schema| &*schema.name);
                let implied = temporary
                    .chain(["pg_catalog"])
                    .filter(|name| args.is_true(0) && !self.path().contains(name));
                Some(array(implied.chain(self.path())))
            }
            Inquiry::Setting if args.is_true(1) => context.settings.get(name).ok().map(Into::into),
            Inquiry::Setting => Some(context.settings.get(name)?.into()),
            Inquiry::SetConfig => {
                let shown = Values::accept(name, args.text(1))?;
                context.assignments.lock().push((
                    name.into(),
                    args.text(1).map(Into::into),
                    args.is_true(2),
                ));
                Some(shown)
            }
            Inquiry::Find { kind, or_null } => match self.names().find(kind, name)? {
                None if !or_null => return Err(missing(kind, name)),
                found => found.map(|oid| Reg::hold(oid, self.names().name(kind, oid).as_deref())),
            },
            Inquiry::TableSize if self.class(&args).is_some_and(|class| !class.is_revealed) => None,
            Inquiry::TableSize => self.bytes(self.class(&args).into_iter())?,
            Inquiry::DatabaseSize => self.bytes(self.names().all.classes.values())?,
            _ => self.describe(inquiry, &args),
        })
    }
}

impl Answers {
    fn names(&self) -> Names<'_> {
        Names {
            context: &self.context,
            all: self.all.get_or_init(|| Inventory::of(&self.context)),
        }
    }

    fn class(&self, args: &Arguments) -> Option<&Class> {
        self.names().all.classes.get(&args.oid()?)
    }

    /// The schemas in `search_path` that exist.
    fn path(&self) -> impl Iterator<Item = &str> {
        let listed = self.context.search_path.iter().map(String::as_str);
        listed.filter(|name| is_built_in(name) || self.context.schema(name).is_some())
    }

    /// The size of the files of those that are tables which the role may read whole.
    fn bytes<'a>(&self, classes: impl Iterator<Item = &'a Class>) -> Result<Option<String>> {
        let mut bytes = 0;
        for table in classes
            .filter(|class| class.is_revealed)
            .filter_map(Class::table)
        {
            let list = self
                .context
                .database
                .store
                .list(&self.context.snapshot, table)?;
            bytes += list.files.iter().map(|file| file.bytes).sum::<u64>();
        }
        Ok(Some(bytes.to_string()))
    }

    /// The answer about the object whose oid is the first argument.
    fn describe(&self, inquiry: Inquiry, args: &Arguments) -> Option<String> {
        let (names, oid, class) = (self.names(), args.oid()?, self.class(args));
        let column = |number: i32| class?.column(number.try_into().ok()?);
        match inquiry {
            Inquiry::Name(kind) => Some(Reg::hold(oid, names.name(kind, oid).as_deref())),
            Inquiry::IsVisible(Reg::Class) => Some(names.is_visible(class?).to_string()),
            Inquiry::IsVisible(kind) => names.name(kind, oid).map(|_| true.to_string()),
            Inquiry::UserName => Some(match names.all.roles.get(&Oid(oid)) {
                Some(role) => role.name.clone(),
                None => format!("unknown (OID={oid})"),
            }),
            Inquiry::FormatType => Some(match (PgType::from_oid(oid), args.integer(1)) {
                (Some(PgType::Bpchar(_)), Some(-1)) => "bpchar".into(),
                (Some(pg_type), typmod) => pg_type.with_typmod(typmod.unwrap_or(-1)).to_string(),
                (None, _) => if oid == 0 { "-" } else { "???" }.into(),
            }),
            Inquiry::Comment => match (class, args.text(1)) {
                (Some(class), None | Some("pg_class")) => class.comment().cloned(),
                (None, None | Some("pg_namespace")) => names.all.schemas.get(&oid)?.1.clone(),
                _ => None,
            },
            Inquiry::ColumnComment => column(args.integer(1)?)?.comment.clone(),
            Inquiry::IndexDefinition => match args.integer(1) {
                Some(number @ 1..) => Some(quote_ident(&column(number)?.name).into()),
                _ => index_text(names.all, class?),
            },
            Inquiry::ViewDefinition => match &class?.kind {
                Kind::View(view, _) => Some(format!(" {};", view.query)),
                _ => None,
            },
            Inquiry::ConstraintDefinition => match names.all.key(oid) {
                Some((table, key)) => {
                    key_text(names.all, table, key, |table| names.of_class(table))
                }
                None => {
                    let (_, column) = names.all.columns().find(|(class, column)| {
                        column.not_null && class.column_oid(column) == oid
                    })?;
                    Some(format!("NOT NULL {}", quote_ident(&column.name)))
                }
            },
            _ => None,
        }
    }
}
