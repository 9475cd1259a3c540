; RUN: --passes internalize,remove-dead

; CHECK-NOT: dead
@0 = internal global ptr @dead_cycle_a
; CHECK: @0 = internal global i32 7
@1 = internal global i32 7
; CHECK: @llvm.used
@llvm.used = appending global [1 x ptr] [ptr @pinned]
; CHECK: @llvm.global_ctors
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @initializer, ptr null }]

; CHECK-NOT: dead
declare void @dead_import()
define void @dead_cycle_a() {
  call void @dead_cycle_b()
  ret void
}
define void @dead_cycle_b() {
  call void @dead_cycle_a()
  call void @dead_import()
  ret void
}

; CHECK: define internal void @pinned()
define void @pinned() { ret void }
; CHECK: define internal void @initializer()
; CHECK-NEXT: store i32 1, ptr @0
define void @initializer() {
  store i32 1, ptr @1
  ret void
}

; CHECK: !0 = !{null}
!notes = !{!0}
!0 = !{ptr @dead_cycle_b}
