package epics

import (
	"math"
	"slices"

	"tandem/internal/machine/channel"
)

// The fields of a motor record, and what they mean, are those of motorRecord.cc in epics-modules/motor.
var (
	// motorDrives are the fields that start a move.
	motorDrives = []string{"VAL", "DVAL", "RVAL", "RLV", "TWF", "TWR", "JOGF", "JOGR", "HOMF", "HOMR"}
	// motorStates are read, or written, during a move.
	motorStates = []string{"STOP", "DMOV", "SET", "SPMG", "HLS", "LLS"}
	// motorSettings are read only for a check.
	motorSettings = []string{"VAL", "RBV", "DRBV", "HLM", "LLM", "DHLM", "DLLM", "IGSET",
		"VELO", "ACCL", "BDST", "BVEL", "BACC", "DLY", "RDBD", "SPDB", "MRES"}
)

func (r record) isMotor() bool {
	return r.text("RTYP") == "motor" && slices.Contains(motorDrives, r.field)
}

// describeMotor adds what a motor record would do with a write. It reverts a target beyond its soft limits in silence.
func (r record) describeMotor(info *channel.Info) {
	motor := &channel.Motor{}
	info.Motor = motor
	for _, name := range motorStates {
		if ignored := name == "SET" && r.number("IGSET") != 0; r.fields[name].exists() && !ignored {
			motor.Fields = append(motor.Fields, name)
		}
	}
	readback, soft := "RBV", channel.Range{Min: r.number("LLM"), Max: r.number("HLM")}
	if r.field == "DVAL" {
		readback, soft = "DRBV", channel.Range{Min: r.number("DLLM"), Max: r.number("DHLM")}
	} else if r.field != "VAL" {
		return
	}
	if r.fields[readback].exists() {
		motor.Readback = readback
	}
	motor.Speed = max(r.number("VELO"), 0)
	motor.Deadband = max(r.number("RDBD"), r.number("SPDB"), math.Abs(r.number("MRES")))
	motor.Overhead = r.number("ACCL") + r.number("DLY")
	if distance, speed := math.Abs(r.number("BDST")), r.number("BVEL"); distance > 0 && speed > 0 {
		motor.Overhead += 2*distance/speed + r.number("BACC")
	}
	if !channel.Finite(motor.Speed + motor.Deadband + motor.Overhead) {
		motor.Speed, motor.Deadband, motor.Overhead = 0, 0, 0
	}

	travel := channel.Range{Min: -math.MaxFloat64, Max: math.MaxFloat64}
	switch {
	case soft.Min > soft.Max && info.Obstacle == "":
		info.Obstacle = "its low soft limit is above its high one, so the motor would not move"
	case soft.Min < soft.Max || soft.Min == soft.Max && r.number("DHLM") != 0: // dial limits of 0 and 0 mean none
		travel = channel.Range{Min: max(soft.Min, travel.Min), Max: min(soft.Max, travel.Max)}
		info.Drive, info.DriveCause = &travel, "they are the motor's soft limits"
	}
	// The switches are named for the direction of VAL.
	if r.field == "VAL" && r.number("HLS") != 0 {
		travel.Max = min(travel.Max, max(r.number("VAL"), r.number("RBV")))
		info.Drive, info.DriveCause = &travel, "the motor is on its high limit switch"
	}
	if r.field == "VAL" && r.number("LLS") != 0 {
		travel.Min = max(travel.Min, min(r.number("VAL"), r.number("RBV")))
		info.Drive, info.DriveCause = &travel, "the motor is on its low limit switch"
	}
}
