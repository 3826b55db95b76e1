//! The stores on simulated flash, held to a model.

mod contract;
mod damage;
mod mirror;
mod model;
mod power_cuts;
mod records;
mod wear;
