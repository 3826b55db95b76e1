//! The stores on simulated flash, held to a model.

mod contract;
mod counter;
mod cutting;
mod damage;
mod flipped_bits;
mod formats;
mod layout;
mod mirror;
mod mirror_damage;
mod model;
mod pages;
mod power_cuts;
mod records;
mod stuck;
mod wear;
