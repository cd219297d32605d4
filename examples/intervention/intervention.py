"""Seeing is not doing: a causal query in pgmpy, on a network that cpnbuild generated. The numbers are illustrative."""

from pgmpy.inference import CausalInference

import cpnbuild

network = cpnbuild.load("clinic")
model = network.to_pgmpy()
engine = cpnbuild.Engine(network)

# pgmpy's do() cuts the arcs into fever, so a fever that was induced says nothing about its usual causes.
induced = cpnbuild.Engine(cpnbuild.from_pgmpy(model.do(["fever"])))

print(f"P(flu)                 {engine.posterior()['flu']['present']:.4f}")
print(f"P(flu | fever)         {engine.posterior({'fever': 'present'})['flu']['present']:.4f}")
print(f"P(flu | do(fever))     {induced.posterior({'fever': 'present'})['flu']['present']:.4f}")

cough = CausalInference(model).query(["cough"], do={"flu": "present"}, show_progress=False)
print(f"P(cough | do(flu))     {cough.get_value(cough='present'):.4f}")
