"""The main job, in order: plan, race, calibrate, blend, verdict, final fit."""
