//! The log and the store in this process, where a test decides what happens when.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::array::{ArrayRef, Int32Array, RecordBatch};
use orthant::backend::{Device, Interceptor, Operation};
use orthant::catalog::{Catalog, Change, FileName, Schema};
use orthant::storage::{Member, Staging, Store};
use orthant::types::Result;

use super::*;

/// While it is set, a write to the log fails: after it has arrived, or before.
#[derive(Default)]
struct Outage {
    loses_replies: AtomicBool,
    loses_requests: AtomicBool,
}

impl Interceptor for Outage {
    fn intercept(
        &self,
        operation: Operation,
        perform: &mut dyn FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        let is_lost = match operation {
            Operation::Sync(path) if path.ends_with("log") => {
                self.loses_replies.load(Ordering::SeqCst)
            }
            Operation::Write(_) => self.loses_requests.load(Ordering::SeqCst),
            _ => false,
        };
        if is_lost {
            Err(io::Error::other("lost"))
        } else {
            perform()
        }
    }
}

fn open(site: &Site, name: &str, as_primary: bool, device: Device) -> (Arc<Member>, Catalog) {
    let data = site.path(name);
    let member = Member::join(
        &site.url(),
        &data,
        as_primary,
        Duration::from_secs(600),
        device,
    );
    let member = Arc::new(member.unwrap());
    let catalog = member.open_catalog(&data, as_primary).unwrap();
    (member, catalog)
}

fn schema(catalog: &Catalog, name: &str) -> Vec<Change> {
    vec![Change::CreateSchema(Schema {
        oid: catalog.next_oid(),
        name: name.into(),
        temporary: false,
        comment: None,
    })]
}

fn create(catalog: &Catalog, name: &str) -> Result<(), &'static str> {
    let made = catalog.commit(schema(catalog, name));
    made.map(drop).map_err(|error| error.state.code())
}

fn schemas(catalog: &Catalog) -> Vec<String> {
    catalog.catch_up().unwrap();
    let snapshot = catalog.snapshot();
    snapshot
        .schemas()
        .skip(1)
        .map(|schema| schema.name.clone())
        .collect()
}

#[test]
fn a_commit_in_doubt_is_made_once_and_commits_go_on() {
    for loses_replies in [true, false] {
        let (site, outage) = (Site::new(), Arc::new(Outage::default()));
        let (_a, primary) = open(&site, "a", true, Device::intercepted(outage.clone()));
        let (_b, replica) = open(&site, "b", false, Device::default());
        let switch = if loses_replies {
            &outage.loses_replies
        } else {
            &outage.loses_requests
        };
        switch.store(true, Ordering::SeqCst);
        assert_eq!(create(&primary, "doubted"), Err("08007"));
        assert_eq!(create(&primary, "refused"), Err("58030"));
        let unaware = primary.snapshot();
        switch.store(false, Ordering::SeqCst);
        let late = primary.commit_after(&unaware, false, schema(&primary, "unaware"));
        assert_eq!(late.unwrap_err().state.code(), "40001");
        assert_eq!(create(&primary, "later"), Ok(()));
        assert_eq!(schemas(&primary), ["doubted", "later"]);
        assert_eq!(schemas(&replica), ["doubted", "later"]);
    }
}

#[test]
fn a_commit_in_doubt_is_dropped_if_another_server_takes_its_place() {
    let (site, outage) = (Site::new(), Arc::new(Outage::default()));
    let (_a, old) = open(&site, "a", true, Device::intercepted(outage.clone()));
    outage.loses_requests.store(true, Ordering::SeqCst);
    assert_eq!(create(&old, "doubted"), Err("08007"));
    let (_b, new) = open(&site, "b", true, Device::default());
    outage.loses_requests.store(false, Ordering::SeqCst);
    assert_eq!(create(&old, "fenced"), Err("25006"));
    assert_eq!(create(&new, "later"), Ok(()));
    assert_eq!(schemas(&old), ["later"]);
}

#[test]
fn no_one_commits_or_takes_over_in_a_trimmed_place() {
    let site = Site::new();
    let (_a, old) = open(&site, "a", true, Device::default());
    let (_b, primary) = open(&site, "b", true, Device::default());
    let (_c, sleeper) = open(&site, "c", false, Device::default());
    let (_d, reader) = open(&site, "d", false, Device::default());
    let names: Vec<_> = (0..300).map(|n| format!("s{n}")).collect();
    names
        .iter()
        .for_each(|name| create(&primary, name).unwrap());
    primary.tend_log().unwrap();
    let seen = sleeper.snapshot().commit();
    let freed = site.path(&format!("shared/log/{:020}", seen.0 + 1));
    assert!(!freed.exists());

    assert_eq!(create(&old, "stale"), Err("25006"));
    sleeper.promote(Some(seen)).unwrap();
    assert!(freed.exists() && !sleeper.is_primary());
    for catalog in [&old, &sleeper, &reader, &primary] {
        assert_eq!(schemas(catalog), names);
    }
    assert!(primary.is_primary());
}

fn write(staging: &Staging) -> FileName {
    let column: ArrayRef = Arc::new(Int32Array::from(vec![1, 2, 3]));
    let batch = RecordBatch::try_from_iter([("n", column)]).unwrap();
    let mut writer = staging.writer(batch.schema(), Default::default()).unwrap();
    writer.write(&batch).unwrap();
    let (name, ..) = writer.finish().unwrap();
    staging.sync().unwrap();
    name
}

#[test]
fn a_workers_files_stay_for_as_long_as_their_ticket() {
    let site = Site::new();
    let (member, catalog) = open(&site, "a", true, Device::default());
    let store = Store::open_shared(&member, &site.path("a"), &[]).unwrap();
    let worker = Store::attach(&site.url(), &site.path("worker")).unwrap();
    let staging = store.stage();
    let names = [(); 2].map(|()| write(&worker.stage_under(staging.ticket())));
    write(&worker.stage_under(store.stage().ticket()));
    assert_eq!(site.files().len(), 3);
    store.sweep(&catalog).unwrap();
    assert_eq!(site.files().len(), 2);
    names.iter().for_each(|name| store.verify(name).unwrap());
    drop(staging);
    std::thread::sleep(Duration::from_millis(50));
    store.sweep(&catalog).unwrap();
    assert!(site.files().is_empty());
}

#[test]
fn a_primary_that_has_yet_to_learn_of_its_successor_removes_nothing() {
    let site = Site::new();
    let (member, old) = open(&site, "a", true, Device::default());
    let store = Store::open_shared(&member, &site.path("a"), &[]).unwrap();
    let (successor, _new) = open(&site, "b", true, Device::default());
    let staging = Store::open_shared(&successor, &site.path("b"), &[])
        .unwrap()
        .stage();
    let name = write(&staging);
    assert!(old.is_primary());
    store.sweep(&old).unwrap();
    assert!(!old.is_primary());
    store.verify(&name).unwrap();
}
