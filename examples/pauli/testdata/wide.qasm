OPENQASM 2.0;
include "qelib1.inc";
gate pair(t) a,b { cx a,b; rz(t) b; cx a,b; }
gate layer a,b,c,d,e { rx(0.4) a; rx(0.5) b; rx(0.6) c; rx(0.7) d; rx(0.8) e; pair(0.3) a,b; pair(0.9) c,d; pair(0.5) b,c; pair(0.7) d,e; }
qreg q[5];
layer q[0],q[1],q[2],q[3],q[4];
p(0.2) q[1];
p(-0.2) q[1];
layer q[4],q[3],q[2],q[1],q[0];
cx q[1],q[2];
layer q[0],q[1],q[2],q[3],q[4];
