#include "llvm/Support/raw_ostream.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/MLIRContext.h"

#include "Toy.h.inc"
#include "Toy.cpp.inc"

void toy::ToyDialect::initialize() {}

int main() {
  mlir::MLIRContext context;
  llvm::outs() << "loaded " << context.getOrLoadDialect<toy::ToyDialect>()->getNamespace() << "\n";
}
