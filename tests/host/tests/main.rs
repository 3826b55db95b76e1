//! The tests of a whole key. They are one program, which builds in half the time that one a file takes.

mod apdu;
mod authorisation;
mod backup;
mod conformance;
mod ctaphid;
mod damage;
mod iso_dep;
mod layers;
mod limits;
mod opensk;
mod pin;
mod power_cuts;
mod seam;
mod tap;
mod vendor;
mod versions;

#[test]
fn every_file_here_is_listed_above() {
    for entry in std::fs::read_dir("tests").unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().display().to_string();
        let is_listed = include_str!("main.rs").contains(&format!("\nmod {name};"));
        assert!(is_listed || name == "main", "main.rs lacks `mod {name};`");
    }
}
